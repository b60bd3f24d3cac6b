"""YAML with line numbers, its keys, the grid of arms, and drafts."""
