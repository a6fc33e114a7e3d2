"""Least squares on one group at a time, for a scorer that reweights or subsets its rows."""

from dataclasses import dataclass

import numpy as np

from wheeler.fitting.engine import Fits, Strategy
from wheeler.fitting.kernels.pack import WIDTH
from wheeler.fitting.kernels.solver import CONVERGED, FOURTH_MOMENT, LOSS, POLE
from wheeler.fitting.problem import Effort, Problem, prepare
from wheeler.fitting.rows import Rows
from wheeler.forms import Array, Form


@dataclass(frozen=True, slots=True)
class Solution:
    """One group's entry of `Fits`."""

    theta: Array
    loss: float
    gram: Array | None = None  # None if the loss is no sum of squares.
    kurtosis: float = np.nan
    converged: bool = True
    pole: bool = False


def solutions_of(fits: Fits) -> list[Solution]:
    numbers = (fits.kurtosis.tolist(), fits.converged.tolist(), fits.pole.tolist())
    return list(map(Solution, fits.theta, fits.loss.tolist(), fits.gram, *numbers))


class Refiner:
    """One form on the compiled engine, a call at a time, each from a start that is already close."""

    def __init__(self, form: Form, strategy: Strategy):
        prepare()
        self.problem = Problem(form.graph, form.inputs, strategy.bounds, strategy.forbid_poles)
        self.seed = strategy.seed
        self.there = np.array([form.constants.index(name) for name in self.problem.order], dtype=int)
        self.theta_places, self.gram_places = self.problem.places(form.constants)

    def solve(self, X: Array, y: Array, weights: Array | None, start: Array, attempts: int = 0) -> Solution:
        """`attempts` descents from drawn starts are made beside the one from `start`."""
        rows = _pack(X, y, weights)
        effort = Effort(attempts=attempts, sample=rows.columns.shape[1], polish=200)
        [found] = self.problem.solve(rows, effort, start[None, self.there], None, self.seed)
        scale, loss = rows.scale[0], found[LOSS]
        return Solution(
            found[self.theta_places],
            float(loss * scale),
            found[self.gram_places] * scale,
            len(y) * found[FOURTH_MOMENT] / loss**2,
            found[CONVERGED] > 0,
            found[POLE] > 0,
        )


def _pack(X: Array, y: Array, weights: Array | None) -> Rows:
    """`Rows.pack` at a tenth of the cost. Every row is looked at, so they need no shuffling."""
    size = len(y)
    columns = np.empty((X.shape[1] + 2, -(-size // WIDTH) * WIDTH))
    weighted = y if weights is None else weights * y
    scale = float(weighted @ y) or 1.0
    columns[:-2, :size], columns[-2, :size] = X.T, y
    columns[-1, :size] = np.sqrt((1.0 if weights is None else weights) / scale)
    columns[:-1, size:], columns[-1, size:] = columns[:-1, :1], 0.0
    return Rows(columns, np.array([[0, size]]), np.array([scale]), np.array([np.nan]))
