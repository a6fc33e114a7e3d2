"""Splines through one measured column, with their uncertainty, before any equation is known.

Time courses often change fast and then come to rest, so the penalty on roughness varies along each. It is
the prior of a linear mixed model, whose variances are found by Fellner and Schall's iteration.
"""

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
# Of a trace's size: below this, noise does not follow the signal.
_FLOORS = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 100.0)
_PRIOR_ROWS = 10  # The weight of the other traces in the estimate of one's noise.
_TRIAL_TRACES = 3
_PLAIN = 1e3  # A knee that is so many times above or below all values has no effect on the scale.


class Trace(NamedTuple):
    """One column's measurements along an unbroken stretch of one course, in order of time."""

    times: Array
    values: Array


class Spline(NamedTuple):
    """The posterior of a smoothed trace, on the scale asinh(value/knee).

    That is a logarithm for values far above the knee, and is plain for those far below it.
    """

    knots: Array
    coefficients: Array
    root: Array  # Of the coefficients' covariance.
    knee: float
    fitted: Array  # At each row, in the measurements' units.
    leverage: Array

    def basis(self, times: Array) -> Array:
        return _basis(self.knots, times)

    def at(self, times: Array) -> Array:
        return self.knee * np.sinh(self.basis(times) @ self.coefficients)

    def slopes(self, times: Array) -> Array:
        """Those of the values, and then their standard errors."""
        basis = BSpline(self.knots, np.eye(len(self.coefficients)), _DEGREE)(times, nu=1)
        scaled = [basis @ self.coefficients, np.linalg.norm(basis @ self.root, axis=1)]
        return np.hypot(self.at(times), self.knee) * scaled


def smoothed(traces: Sequence[Trace]) -> list[Spline]:
    """Values are smoothed as logarithms, or nearly so, if that predicts rows that are left out better."""
    splines: dict[int, Spline] = {}
    for is_positive in (True, False):
        alike = {
            index: trace for index, trace in enumerate(traces) if (trace.values > 0).all() == is_positive
        }
        if kind := list(alike.values()):
            some = [kind[index] for index in evenly_spread(len(kind), _TRIAL_TRACES)]
            plain, logs = (
                sum(each.foresight() for each in _fitted(some, is_log)) for is_log in (False, True)
            )
            splines |= dict(zip(alike, map(_Smoother.spline, _fitted(kind, logs > plain)), strict=True))
    return [splines[index] for index in range(len(traces))]


def _fitted(traces: Sequence[Trace], is_log: bool) -> "list[_Smoother]":
    smoothers = [_Smoother(trace, is_log) for trace in traces]
    for _ in range(_ROUNDS):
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
        values = trace.values
        self.knee, self.unit = _PLAIN * (float(np.sqrt(np.mean(values**2))) or 1.0), 1 / _PLAIN
        if is_log and values.any():
            knee = (
                values.min() / _PLAIN if values.min() > 0 else np.quantile(np.abs(values[values != 0]), 0.25)
            )
            self.knee, self.unit = float(knee), 1.0
        self.y = np.arcsinh(values / self.knee) / self.unit
        self.stretch = self.unit * np.hypot(values, self.knee)  # How fast the values change with `y`.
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
        return float(-(np.log(variance) / 2 + 3 * np.log1p(squares / 5) + np.log(self.stretch)).sum())

    def spline(self) -> Spline:
        fitted = self.knee * np.sinh(self.unit * self.curve)
        return Spline(
            self.knots, self.unit * self.coefficients, self.unit * self.root, self.knee, fitted, self.leverage
        )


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
