"""Background threads: batching, reading and retention."""
