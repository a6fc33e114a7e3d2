"""BFGS with a weak Wolfe line search, which also converges at the kinks of a loss such as the mean absolute
error (Lewis and Overton, 2013). SciPy's strong line search stalls there."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wheeler.fitting.context import Loss
from wheeler.forms import Array

_NUDGE = 1e-7  # Of an axis. It is far shorter than the way to the next kink, until the end.
_PROBE = 0.3  # Of an axis: about a standard error.
_SETTLED, _NEARLY = 1e-8, 1e-4  # Of the rise in loss along one axis. The second will do in a hurry.
_DECREASE, _CURVATURE = 1e-4, 0.9  # Wolfe's conditions.
_MOST_TRIALS = 12


class Descent(NamedTuple):
    theta: Array
    loss: float
    distance: float  # From the start, in axes.
    converged: bool


def descend(
    loss_fn: Loss, start: Array, axes: Array, tangent: Callable[[Array], Loss], steps: int, hurried: bool
) -> Descent:
    """The columns of `axes` are steps of like effect on the fit, so that units do not matter.

    `tangent(theta)` is a loss with the same gradient at theta as `loss_fn`, and may be cheaper to call.
    """
    size, loss = axes.shape[1], loss_fn(start)
    if not (size and steps and loss < math.inf):
        return Descent(start, loss, 0.0, loss < math.inf)
    nudges = _NUDGE * axes.T

    def gradient(theta: Array, value: float) -> Array:
        near = tangent(theta)
        rises = [near(theta + nudge) - value for nudge in nudges]
        rises = [rise if rise < math.inf else value - near(theta - nudges[j]) for j, rise in enumerate(rises)]
        return np.array([rise if math.isfinite(rise) else 0.0 for rise in rises]) / _NUDGE

    theta, place, slope = start, np.zeros(size), gradient(start, loss)
    unit = _curvature(loss_fn, start, loss, axes, slope)
    inverse = np.eye(size) / unit
    for _ in range(steps):
        direction = -inverse @ slope
        expected, move = slope @ direction, axes @ direction
        if not -expected > (_NEARLY if hurried else _SETTLED) * unit:
            return Descent(theta, loss, math.hypot(*place), True)
        short, long, length, found = 0.0, math.inf, 1.0, None
        for _ in range(_MOST_TRIALS):
            value = loss_fn(trial := theta + length * move)
            if value < loss + _DECREASE * length * expected:
                found = length, trial, value, gradient(trial, value)
                if found[3] @ direction > _CURVATURE * expected:
                    break
                short = length
            else:
                long = length
            length = 4 * length if long == math.inf else (short + long) / 2 if short else long / 4
        if found is None:  # A kink or a wall is nearer than the nudge.
            return Descent(theta, loss, math.hypot(*place), bool(-expected < 1e-3 * unit))
        length, theta, loss, new_slope = found
        step, change, slope = length * direction, new_slope - slope, new_slope
        place += step
        if (curvature := step @ change) > 0:
            turn = np.eye(size) - step[:, None] * change / curvature
            inverse = turn @ inverse @ turn.T + step[:, None] * step / curvature
    return Descent(theta, loss, math.hypot(*place), False)


def _curvature(loss_fn: Loss, start: Array, loss: float, axes: Array, slope: Array) -> float:
    """A first guess at the second derivative, which keeps the first step within an axis.

    It is from the gentler side, since the other may lead towards a pole.
    """
    step = np.full(len(slope), _PROBE / math.sqrt(len(slope)))
    bend = min(loss_fn(start + axes @ side) - loss - slope @ side for side in (step, -step)) * 2 / _PROBE**2
    return max(bend if bend < math.inf else 0.0, math.hypot(*slope), 1e-300)
