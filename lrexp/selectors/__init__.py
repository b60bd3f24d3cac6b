"""Scores and searches that choose features, and their registry."""

from lrexp.selectors import scores, searches  # noqa: F401  (they register their selectors)
