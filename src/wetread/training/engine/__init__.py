"""The training loop, with its task interface, checkpoints and multi-process support."""
