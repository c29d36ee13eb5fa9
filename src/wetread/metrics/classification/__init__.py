"""Metrics of labels, probabilities and sets."""
