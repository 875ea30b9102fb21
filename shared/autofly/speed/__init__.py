"""Times one checkpoint, run in several ways side by side."""
