"""The function that a tree is meant to equal."""

import numpy as np

from wheeler.eml.protocol import POINTS, X_MAX, X_MIN
from wheeler.errors import InputError
from wheeler.forms import Array, Form, parse
from wheeler.forms.operators import FUNCTIONS

GRID = np.linspace(X_MIN, X_MAX, POINTS)
_ADVICE = "Use numbers and x, with * for each product and brackets for each function: 2*x + 1, or exp(x)."
_REMEDIES = {"e": "Write exp(1).", "X": "Write a small x."}


def read_target(text: str) -> Form:
    """A formula in x alone that is finite on the experiment's points."""
    try:
        target = parse(text, inputs=("x",))
    except InputError:  # The parser's examples have constants, which a target may not.
        cause = f"Cannot read the target {text!r:.80}" if text.strip() else "The target is empty"
        raise InputError(f"{cause}. {_ADVICE} The functions are {', '.join(FUNCTIONS)} and eml.") from None
    if target.constants:
        name = target.constants[0]
        remedy = _REMEDIES.get(name, _ADVICE)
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
