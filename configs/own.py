import numpy as np


def rate_gap(X, y):
    """How much more often a word is in one class than in the other. X is sparse here, and y is 0 or 1."""
    return np.abs(X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0))
