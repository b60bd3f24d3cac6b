"""Scores and searches that choose features, and their registry."""

from lrexp.selectors import best_subset, scores, searches, weights  # noqa: F401  (they register their selectors)
