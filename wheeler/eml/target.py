"""The function that a tree is meant to equal."""

import numpy as np

from wheeler.eml.protocol import POINTS, X_MAX, X_MIN
from wheeler.errors import InputError
from wheeler.forms import Array, Form, parse

GRID = np.linspace(X_MIN, X_MAX, POINTS)


def read_target(text: str) -> Form:
    """A formula in x alone that is finite on the experiment's points."""
    target = parse(text, inputs=("x",))
    if target.constants:
        name = target.constants[0]
        remedy = "Write exp(1)." if name == "e" else "Put a number in its place."
        raise InputError(f"A target is a function of x alone, but this one has {name!r}. {remedy}")
    finite = np.isfinite(values_at(target, GRID))
    if not finite.all():
        raise InputError(
            f"{target} is not finite at x = {GRID[~finite][0]:.3g}. "
            f"Choose a target that is defined for x from {X_MIN:g} to {X_MAX:g}."
        )
    return target


def values_at(target: Form, x: Array) -> Array:
    return target.predict(x[:, None], ())
