"""Recipes: the TOML files that name a system's parts and settings, and their schema."""
