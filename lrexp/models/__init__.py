"""Linear models, the strategies around them, and decision rules."""
