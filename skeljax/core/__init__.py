"""Clips, scores and safe file writes, which every other layer uses."""
