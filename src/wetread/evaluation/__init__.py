"""Run a model on a data set and score it, score any system's output, and calibrate a model."""
