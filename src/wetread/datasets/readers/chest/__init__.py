"""Readers of the public chest X-ray sets."""
