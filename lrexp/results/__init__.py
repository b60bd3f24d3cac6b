"""Typed tables, the recommendation and its words."""
