"""From a file's columns to the features that selectors and models see."""
