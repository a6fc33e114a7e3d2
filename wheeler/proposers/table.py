"""The built-in proposers, by name."""

PROPOSERS = ("catalogue", "eml", "evolve")
