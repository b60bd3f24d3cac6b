"""Training rows and an arm in, a fitted pipeline out."""
