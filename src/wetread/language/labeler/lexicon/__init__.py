"""The labeler's phrases, and matching them in text."""
