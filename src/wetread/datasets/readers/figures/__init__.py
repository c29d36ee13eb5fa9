"""Readers of the public sets of captioned figures."""
