"""Train a figure model: its concepts and attributes, their calibration, then its caption decoder."""
