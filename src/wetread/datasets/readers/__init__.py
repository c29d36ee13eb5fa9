"""One reader for each layout of a data set, and the code that they share."""
