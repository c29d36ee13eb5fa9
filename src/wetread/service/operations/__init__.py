"""Administration of a store: accounts, backup, export and reading studies again."""
