"""Scorers of chest X-ray findings, drafts, priorities and locations."""
