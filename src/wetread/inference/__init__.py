"""Load a model directory and run it: backends, the shared pipeline, and the chest and figure models."""
