"""Check a data set: its contents, its faults, and copies of an image."""
