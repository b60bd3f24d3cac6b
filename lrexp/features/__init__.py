"""Feature scores, searches and transforms."""
