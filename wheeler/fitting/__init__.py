"""Constants for one form on many groups: the compiled engine, and optimizers for other losses."""
