"""Download the open data sets from their publishers."""
