"""The store: one directory with an SQLite database and the image files. All SQL is in this package."""
