"""Where systems of differential equations come from. docs/dynamics.md has the method."""
