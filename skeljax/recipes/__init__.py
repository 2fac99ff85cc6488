"""From a config and its overrides to a recipe."""
