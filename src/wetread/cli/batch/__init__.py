"""Batch processing for `report` and `caption`: inputs, destinations, progress and resumption."""
