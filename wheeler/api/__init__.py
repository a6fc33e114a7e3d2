"""The Python interface. The commands are a thin skin over it."""
