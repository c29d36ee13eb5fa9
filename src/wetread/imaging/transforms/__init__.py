"""Geometric transforms, and the preprocessing that training and inference share."""
