"""Decoded images, encoder features, augmentation and vocabularies for training."""
