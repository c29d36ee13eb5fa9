"""The building blocks of the word overlap metrics, and other metrics of text that need no model."""
