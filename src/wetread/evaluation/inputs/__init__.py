"""Predictions and references from tables, data sets and Python values, joined by ID."""
