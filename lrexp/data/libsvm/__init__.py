"""The libsvm and 0-1 formats."""
