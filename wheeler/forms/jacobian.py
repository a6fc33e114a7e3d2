"""A form's values and derivatives in plain NumPy, where each row has its own theta.

Derivatives are complex steps: f'(c) = Im f(c + ih)/h. Nothing is subtracted, so h can be far below
rounding, and no step size has to suit both a rate of 1e-9 and a narrow peak in the year 2000.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from wheeler.forms import Array, Form, evaluate
from wheeler.forms.operators import NUMPY

_STEP = 1e-30


def _power(base: Any, exponent: Any) -> Any:
    """To first order, which is all that a step needs, and far quicker than a complex power."""
    if not (np.iscomplexobj(base) or np.iscomplexobj(exponent)):
        return np.power(base, exponent)
    value = np.power(base.real, exponent.real)
    change = np.zeros_like(value)
    if np.iscomplexobj(base):
        change += np.where(base.imag == 0, 0.0, exponent.real * base.real ** (exponent.real - 1) * base.imag)
    if np.iscomplexobj(exponent):
        change += np.where(value == 0, 0.0, value * np.log(base.real) * exponent.imag)
    return value + 1j * change


# What is not analytic takes the branch of the real part.
_STEPPED: dict[str, Callable[..., Any]] = NUMPY | {
    "power": _power,
    "abs": lambda z: z * np.sign(z.real),
    "sign": lambda z: np.sign(z.real),
    "cbrt": lambda z: np.sign(z.real) * _power(z * np.sign(z.real), 1 / 3),
    "less": lambda a, b: NUMPY["less"](a.real, b.real),
    "less_equal": lambda a, b: NUMPY["less_equal"](a.real, b.real),
    "minimum": lambda a, b: np.where(a.real <= b.real, a, b),
    "maximum": lambda a, b: np.where(a.real >= b.real, a, b),
    "where": lambda condition, a, b: np.where(condition.real, a, b),
}


def values_at(form: Form, X: Array, theta: Array) -> Array:
    """`theta` has a row for each row of X."""
    with np.errstate(all="ignore"):
        return np.broadcast_to(evaluate(form.graph, _leaves(form, X, theta)), len(X))


def jacobian_at(form: Form, X: Array, theta: Array) -> Array:
    """The Jacobian, of shape (rows, constants)."""
    leaves, jacobian = _leaves(form, X, theta), np.empty(theta.shape)
    with np.errstate(all="ignore"):
        for j, name in enumerate(form.constants):
            step = _STEP * np.where(theta[:, j] == 0, 1.0, np.abs(theta[:, j]))
            stepped = evaluate(form.graph, leaves | {name: theta[:, j] + 1j * step}, _STEPPED)
            jacobian[:, j] = np.imag(stepped) / step
    # A finite value with no finite slope comes of an overflow far out on a plateau, as in 1/(1 + exp(x)).
    return np.where(np.isfinite(jacobian), jacobian, 0.0)


def _leaves(form: Form, X: Array, theta: Array) -> dict[str, Array]:
    return dict(zip((*form.inputs, *form.constants), (*X.T, *theta.T), strict=True))
