"""Readers, datasets and the input pipeline."""
