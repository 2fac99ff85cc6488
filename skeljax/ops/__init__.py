"""Pure functions on arrays, from which the layers are made."""
