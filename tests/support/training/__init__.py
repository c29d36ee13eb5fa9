"""Synthetic training data and tasks."""
