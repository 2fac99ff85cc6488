"""Untrimmed recordings with timed labels: their sources, their store, splits and stretches."""
