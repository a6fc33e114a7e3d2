"""The weak form of one state's equation: over each interval, its change is the integral of its rate.

On smoothed states that is a regression, with no integrator in it. The errors of neighbouring intervals are
correlated, and those of the states reach the rate as well. So the equations are whitened by the covariance
that the splines give them, and half a sum of squares is then in nats.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from wheeler.forms import Array
from wheeler.proposers.rates.sketch import Sketch, Stretch

Rate = Callable[[Mapping[str, Array]], Array]  # From the states and inputs, as `Sketch.values` has them.
_SLACK = 0.01  # Of each interval's variance: an error of its own, for what is lost by linearising.
_BETWEEN_ROWS = 0.4  # Where a state turns abruptly, its spline is a guess, and so is every integral there.
_QUADRATURE = 1e-3  # The error of an integral, as a share of the typical one.


@dataclass(frozen=True, eq=False)
class Balance:
    """In each group, `operator @ rate` should be `change`, to within independent errors of 1."""

    operator: Array  # (groups, intervals, nodes). A group with fewer has zeros.
    change: Array  # (groups, intervals)
    counts: Array  # Of each group's intervals.

    @classmethod
    def of(cls, sketch: Sketch, state: str, rate: Rate | None = None) -> "Balance":
        """A `rate` that is about right tells how the states' errors carry over."""
        own = sketch.states.index(state)
        slopes = np.nan_to_num(_slopes(sketch, own, rate)) if rate else np.zeros(sketch.knees.shape)
        counts = [sum(len(each.edges) - 1 for each in stretches) for stretches in sketch.stretches]
        operator = np.zeros((len(counts), max(counts), slopes.shape[2]))
        change = np.zeros(operator.shape[:2])
        for group, stretches in enumerate(sketch.stretches):
            parts = np.split(slopes[:, group], np.cumsum([len(each.nodes) for each in stretches]), axis=1)
            blocks, changes = zip(*map(_whitened, stretches, parts, [own] * len(stretches)), strict=False)
            block = block_diag(*blocks)
            operator[group, : len(block), : block.shape[1]] = block
            change[group, : len(block)] = np.concatenate(changes)
        return cls(operator / _scale(sketch, own, sketch.values)[:, None], change, np.array(counts, float))

    def nats(self, squares: Array) -> Array:
        """What is lost by each group's sum of squares, on the last axis. Large ones count by their log."""
        excess = squares / self.counts
        return (np.minimum(excess, 1) + np.log(np.maximum(excess, 1))) @ self.counts / 2


def _scale(sketch: Sketch, own: int, values: Mapping[str, Array]) -> Array:
    """What a state's rate is divided by, to give that of the curve that was smoothed."""
    return np.hypot(values[sketch.states[own]], sketch.knees[own])


def _slopes(sketch: Sketch, own: int, rate: Rate) -> Array:
    """Of that rate, by each state's smoothed curve: (states, groups, nodes)."""
    values, slopes = sketch.values, []
    here = rate(values) / _scale(sketch, own, values)
    for index, name in enumerate(sketch.states):
        scale = _scale(sketch, index, values)
        step = 1e-6 * np.minimum(np.abs(values[name]).max() / scale, 1.0) + 1e-300
        moved = {**values, name: values[name] + step * scale}
        slopes.append((rate(moved) / _scale(sketch, own, moved) - here) / step)
    return np.array(slopes)


def _whitened(stretch: Stretch, slopes: Array, own: int) -> tuple[Array, Array]:
    quadrature, nodes, spline = stretch.quadrature, stretch.nodes, stretch.splines[own]
    steps = np.diff(spline.basis(stretch.edges), axis=0)
    change, covariance = steps @ spline.coefficients, np.zeros((len(steps), len(steps)))
    for index, (each, slope) in enumerate(zip(stretch.splines, slopes, strict=True)):
        if index == own or slope.any():
            effect = ((steps if index == own else 0) - (quadrature * slope) @ each.basis(nodes)) @ each.root
            covariance += effect @ effect.T
    nearby = np.convolve(np.pad(change**2, 1, "edge"), np.ones(3) / 3, "valid")
    slack = _SLACK * np.diag(covariance) + _QUADRATURE**2 * (nearby + np.median(nearby))
    slack += (_BETWEEN_ROWS * stretch.abruptness) ** 2 * nearby
    root = np.linalg.cholesky(covariance + np.diag(slack))
    whitened = solve_triangular(root, np.column_stack([quadrature, change]), lower=True)
    return whitened[:, :-1], whitened[:, -1]
