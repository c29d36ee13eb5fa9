"""Row-oriented output: JSON Lines, CSV and Parquet."""
