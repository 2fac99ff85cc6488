"""A package, so that it comes before the one called `tests` that sleap-io installs."""
