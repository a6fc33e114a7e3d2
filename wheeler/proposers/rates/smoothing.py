"""Splines through one measured column, with their uncertainty, before any equation is known.

Time courses often change fast and then come to rest, so the penalty on roughness varies along each. It is
the prior of a linear mixed model, whose variances are found by Fellner and Schall's iteration.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import lapack

from wheeler.forms import Array
from wheeler.models.sample import evenly_spread

MOST_KNOTS = 150
_DEGREE, _ROUNDS = 5, 8
_CAUTION = 4.0  # On the prior's variances. A spline that is too stiff is biased, and a loose one only vague.
_LEAST_NOISE = 1e-4  # Of a trace's size. Below it, the spline's own error would count.
_FLOORS = (
    0.003,
    0.01,
    0.03,
    0.1,
    0.3,
    1.0,
    100.0,
)  # Of a trace's size: below this, noise does not follow the signal.
_PRIOR_ROWS = 10  # The weight of the other traces in the estimate of one's noise.
_TRIAL_TRACES = 3


class Trace(NamedTuple):
    """One column's measurements along an unbroken stretch of one course, in order of time."""

    times: Array
    values: Array


class Spline(NamedTuple):
    """The posterior of a smoothed trace, or of its logarithm."""

    knots: Array
    coefficients: Array
    root: Array  # Of the coefficients' covariance.
    is_log: bool
    fitted: Array  # At each row, in the measurements' units.
    leverage: Array

    def basis(self, times: Array) -> Array:
        return _basis(self.knots, times)


def smoothed(traces: Sequence[Trace]) -> list[Spline]:
    """Positive values are smoothed as logarithms, if that predicts rows that are left out better."""
    positive = [trace for trace in traces if (trace.values > 0).all()]
    some = [positive[index] for index in evenly_spread(len(positive), _TRIAL_TRACES)]
    plain, logs = (sum(each.foresight() for each in _fitted(some, is_log)) for is_log in (False, True))
    as_logs = [bool(logs > plain and (trace.values > 0).all()) for trace in traces]
    kinds = {
        kind: iter(_fitted(list(itertools.compress(traces, np.equal(as_logs, kind))), kind))
        for kind in {*as_logs}
    }
    return [next(kinds[is_log]).spline() for is_log in as_logs]


def _fitted(traces: Sequence[Trace], is_log: bool) -> "list[_Smoother]":
    smoothers = [_Smoother(trace, is_log) for trace in traces]
    for _ in range(_ROUNDS if traces else 0):
        for smoother in smoothers:
            smoother.solve()
            smoother.learn_roughness()
        _learn_noise(smoothers, _FLOORS[-1:] if is_log else _FLOORS)
    for smoother in smoothers:
        smoother.roughness *= _CAUTION
        smoother.solve()
    return smoothers


def _learn_noise(smoothers: "list[_Smoother]", floors: Sequence[float]) -> None:
    """The traces have one shape of noise, and a level each."""

    def under(floor: float) -> tuple[float, list[Array]]:
        shapes = [1 + (each.curve / floor) ** 2 for each in smoothers]
        squares = np.array([(e.residuals**2 / s).sum() for e, s in zip(smoothers, shapes, strict=True)])
        levels = (squares + _PRIOR_ROWS * squares.sum() / spare.sum()) / (spare + _PRIOR_ROWS)
        variances = [level * shape + _LEAST_NOISE**2 for level, shape in zip(levels, shapes, strict=True)]
        return sum((1 - e.leverage) @ np.log(v) for e, v in zip(smoothers, variances, strict=True)), variances

    spare = np.array([(1 - each.leverage).sum() for each in smoothers])
    for smoother, variance in zip(smoothers, min(map(under, floors), key=lambda u: u[0])[1], strict=True):
        smoother.variance = variance


class _Smoother:
    """One trace, scaled to a size of 1."""

    def __init__(self, trace: Trace, is_log: bool):
        self.is_log, self.size = is_log, float(np.sqrt(np.mean(trace.values**2))) or 1.0
        self.y = np.log(trace.values / self.size) if is_log else trace.values / self.size
        self.knots = _knots(np.unique(trace.times))
        self.basis = _basis(self.knots, trace.times)
        count = len(np.unique(trace.times))
        self.penalty = _derivatives(self.knots, 4 if count >= 30 else 3 if count >= 7 else 2)
        places = np.arange(len(self.penalty))
        self.window = np.exp(-np.abs(places - places[:, None]) / (2 + len(places) / 30))
        noise = max(np.median(np.abs(np.diff(self.y, 2))) / 1.65, _LEAST_NOISE)
        self.variance, self.roughness = np.full(len(self.y), noise**2), np.full(len(places), noise**2)

    def solve(self) -> None:
        rows = np.vstack(
            [self.basis / self.variance[:, None] ** 0.5, self.penalty / self.roughness[:, None] ** 0.5]
        )
        precision = rows.T @ rows
        precision[np.diag_indices_from(precision)] *= 1 + 1e-13
        self.root = lapack.dtrtri(lapack.dpotrf(precision)[0])[0]
        whitened, count = rows @ self.root, len(self.y)
        self.coefficients = self.root @ ((self.y / self.variance**0.5) @ whitened[:count])
        self.leverage, self.imposed = np.split((whitened**2).sum(axis=1).clip(max=1 - 1e-6), [count])
        self.curve = self.basis @ self.coefficients
        self.residuals = self.y - self.curve

    def learn_roughness(self) -> None:
        """Around each place: the squares of the derivative, over the freedom that the prior leaves it."""
        squares, freedom = (self.penalty @ self.coefficients) ** 2, 1 - self.imposed
        found = (self.window @ squares) / (self.window @ freedom)
        self.roughness = found.clip(1e-8 * np.median(self.variance), 100 * (1 + np.ptp(self.y) ** 2))

    def foresight(self) -> float:
        """The log-density of each measurement given the others, with tails that forgive a few."""
        variance = self.variance / (1 - self.leverage)
        squares = (self.residuals / (1 - self.leverage)) ** 2 / variance
        return float(-(np.log(variance) / 2 + 3 * np.log1p(squares / 5) + self.is_log * self.y).sum())

    def spline(self) -> Spline:
        if self.is_log:
            logs, fitted = self.coefficients + np.log(self.size), np.exp(self.curve) * self.size
            return Spline(self.knots, logs, self.root, True, fitted, self.leverage)
        coefficients, root, fitted = (self.size * each for each in (self.coefficients, self.root, self.curve))
        return Spline(self.knots, coefficients, root, False, fitted, self.leverage)


def _knots(times: Array) -> Array:
    """About one for each time, spaced as the times are but without their jitter, and a few beyond."""
    places = np.linspace(0, len(times) - 1, min(len(times), MOST_KNOTS))
    knots = np.interp(places, np.arange(len(times)), times)
    for _ in range(4):
        knots[1:-1] = (knots[:-2] + 2 * knots[1:-1] + knots[2:]) / 4
    return np.pad(
        knots,
        (_DEGREE, _DEGREE),
        mode="linear_ramp",
        end_values=(
            knots[0] - _DEGREE * (knots[1] - knots[0]),
            knots[-1] + _DEGREE * (knots[-1] - knots[-2]),
        ),
    )


def _basis(knots: Array, times: Array) -> Array:
    return BSpline.design_matrix(times, knots, _DEGREE, extrapolate=True).toarray()


def _derivatives(knots: Array, order: int) -> Array:
    """From a spline's coefficients to those of its derivative, each row scaled to a length of 1."""
    matrix, knots = np.eye(len(knots) - _DEGREE - 1), knots / np.ptp(knots)
    for done in range(order):
        count = len(matrix) - 1
        spans = knots[_DEGREE + 1 : _DEGREE + 1 + count] - knots[done + 1 : done + 1 + count]
        matrix = np.diff(matrix, axis=0) / spans[:, None]
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
