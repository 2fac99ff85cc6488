"""Preprocessing, layers, backbones and heads."""
