"""Draft chest reports: composing them from findings, constraining a decoder's text, and checking both."""
