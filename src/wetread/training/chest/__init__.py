"""Train a chest model: its classifier, its calibration and its writer."""
