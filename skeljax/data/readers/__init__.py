"""Readers: a file becomes a `Clip`."""
