"""Scorers: each turns one kind of output into metrics with intervals, controls and tables."""
