"""Fit curves and thresholds to held-out predictions, and describe them in a model card."""
