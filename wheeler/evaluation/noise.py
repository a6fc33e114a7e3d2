"""Scores for noise that is not even and Gaussian. Each is a run of weighted fits on the compiled engine.

Each opens with weights that do not depend on the form, so that all groups' first fits are one batch.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from wheeler.data import Group
from wheeler.evaluation.binding import BoundForm
from wheeler.evaluation.faults import GroupFailure
from wheeler.evaluation.fitter import Fit
from wheeler.evaluation.squares import ROUNDING, gain, is_flat, likelihood_gain, own_constants, spread
from wheeler.forms import Array
from wheeler.inference.merit import EXACT

FREEDOM = 3.0  # Of the robust scorer's Student t. A quarter of the rows must be wild before it gives way.
FOLDS = 5
_ROUNDS = 60
_SETTLED = 1e-4  # Weights that change by less than this share have converged.


def robust(form: BoundForm, group: Group, fit: Fit) -> float:
    """The log-likelihood per row gained over a constant, under Student t noise."""
    precision = np.ones(len(group)) if group.sigma is None else group.sigma**-2.0
    total, scale = spread(group.y, precision)
    if is_flat(total, scale) or len(group) <= own_constants(form):
        return gain(form, group, fit)
    weights, reference, floor = _robust_beginning(group)
    variance = None
    for _ in range(_ROUNDS):
        squares = precision * (fit(form, group, weights=precision * weights).pred - group.y) ** 2
        before, (weights, variance) = weights, _student_step(squares, variance, floor)
        if np.abs(weights - before).max() < 10 * _SETTLED:
            break
    return _student_likelihood(squares, variance, floor) - reference


def _student_step(squares: Array, variance: float | None, floor: float) -> tuple[Array, float]:
    """The rows' weights and the variance, by EM. To divide by the weights' sum has the same limit, sooner."""
    variance = max(float(np.median(squares)), floor) if variance is None else variance
    for _ in range(2):
        weights = (FREEDOM + 1) / (FREEDOM + squares / variance)
        variance = max(float(weights @ squares / weights.sum()), floor)
    return weights, variance


def _student_likelihood(squares: Array, variance: float | None, floor: float) -> float:
    _, variance = _student_step(squares, variance, floor)
    return float(-np.log(variance) - (FREEDOM + 1) * np.log1p(squares / (FREEDOM * variance)).mean()) / 2


@lru_cache(maxsize=256)
def _robust_beginning(group: Group) -> tuple[Array, float, float]:
    """Weights that distrust rows unlike their neighbours, a constant's likelihood, and the least variance."""
    from scipy.spatial import KDTree

    y, precision = group.y, np.ones(len(group)) if group.sigma is None else group.sigma**-2.0
    total, scale = spread(y, precision)
    floor = max(EXACT * total, ROUNDING * scale) / len(y)
    level, variance = np.median(y), None
    for _ in range(2 * _ROUNDS):
        weights, variance = _student_step(precision * (y - level) ** 2, variance, floor)
        before, level = level, np.average(y, weights=precision * weights)
        if (
            abs(level - before) ** 2 * precision.mean() < 1e-9 * variance
            and abs(weights.mean() - 1) < _SETTLED
        ):
            break
    reference = _student_likelihood(precision * (y - level) ** 2, variance, floor)
    if group.X.shape[1] and len(y) >= 8:
        places = group.X / np.maximum(group.X.std(axis=0), 1e-300)
        squares = precision * (y - np.median(y[KDTree(places).query(places, k=5)[1]], axis=1)) ** 2
        weights = (FREEDOM + 1) / (FREEDOM + squares / max(np.quantile(squares, 0.75), 1e-3 * total / len(y)))
    return weights, reference, floor


def poisson(form: BoundForm, group: Group, fit: Fit) -> float:
    """The log-likelihood per row gained over the mean count. Weights of 1/rate lead to its maximum."""
    y, mean = group.y, group.y.mean()
    floor = 1e-6 * (mean or 1.0)
    rate = _reweigh(form, group, fit, y + 0.1 * (mean or 1.0), 1, floor, np.maximum)
    if rate.min() < -1e3 * floor:
        raise GroupFailure("predicts a count below zero")
    rate = np.maximum(rate, floor * (y > 0))
    seen = y > 0
    return float(y[seen] @ np.log(rate[seen] / mean) / len(y) + mean - rate.mean())


def relative(form: BoundForm, group: Group, fit: Fit) -> float:
    """The log-likelihood per row gained over the mean, if errors are in proportion to the signal."""
    y = group.y
    if not y.any() or len(y) <= own_constants(form):
        return gain(form, group, fit)
    least = np.abs(y[y != 0]).min()  # A zero has no relative error, so it counts as this much does.
    floor = np.where(y == 0, least, 1e-3 * least)
    pred = _reweigh(form, group, fit, np.maximum(np.abs(y), least), 2, floor, _magnitude)
    return float(likelihood_gain(_inverse(_magnitude(pred, floor), 2) @ (pred - y) ** 2, *spread(y)))


def _magnitude(values: Array, floor: Array | float) -> Array:
    return np.maximum(np.abs(values), floor)


def _inverse(sizes: Array, power: int) -> Array:
    """Weights with a geometric mean of one, so that their sum of squares is in the target's units."""
    logs = np.log(sizes)
    return np.exp(power * (logs.mean() - logs))


def _reweigh(
    form: BoundForm,
    group: Group,
    fit: Fit,
    sizes: Array,
    power: int,
    floor: Array | float,
    size_of: Callable[[Array, Array | float], Array],
) -> Array:
    """Predictions that are their own fit's weights, if the variance is a power of the prediction."""
    for done in range(_ROUNDS):
        pred = fit(form, group, weights=_inverse(sizes, power)).pred
        change = size_of(pred, floor) / sizes
        if np.abs(change - 1).max() < _SETTLED:
            break
        sizes = sizes * (change if done < 6 else np.sqrt(change))  # Half steps end a swing to and fro.
    return pred


def cross_validated(form: BoundForm, group: Group, fit: Fit) -> float:
    """The default score, on rows that each fit has not seen. Every fifth row is in the same fold."""
    whole = fit(form, group)
    weights = np.ones(len(group)) if whole.weights is None else whole.weights
    total, scale = spread(group.y, weights)
    folds = np.arange(len(group)) % FOLDS
    if is_flat(total, scale):
        return gain(form, group, fit)
    if (folds != 0).sum() < max(own_constants(form), 1):
        return 0.0
    loss = reference = 0.0
    for held in (folds == fold for fold in range(min(FOLDS, len(group)))):
        test = group[held]
        loss += weights[held] @ (form(test, fit(form, group[~held]).theta) - test.y) ** 2
        reference += weights[held] @ (np.average(group.y[~held], weights=weights[~held]) - test.y) ** 2
    fit(form, group)  # The log keeps the constants of the last fit.
    if not np.isfinite(loss):
        raise GroupFailure("not finite on the rows that a fold held out")
    return float(likelihood_gain(np.array(loss), np.array(reference), scale))
