"""Checkpoints and work directories."""
