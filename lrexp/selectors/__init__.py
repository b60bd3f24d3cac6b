"""Scores and searches that choose features, and their registry."""
