"""Splitters, metrics and paired tests."""
