"""Training of the multitask chest model: one encoder with heads for findings, masks and attributes."""
