"""The classifiers that run on an encoder's tokens."""
