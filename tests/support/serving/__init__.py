"""Helpers that start the service, and the browsers and servers that it talks to."""
