"""Iteratively reweighted least squares: the fit under noise whose weights depend on the curve."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from wheeler.fitting.fits import Fits
from wheeler.forms import Array
from wheeler.models.model import Model, Role
from wheeler.models.noise import Noise
from wheeler.models.sample import Indices, Sample
from wheeler.models.scatter import Scatter

# Given a weight for every row, fits some groups: from their last constants, or at first from None.
Solver = Callable[[Array, Indices, Array | None], Fits]

_ROUNDS, _HASTY_ROUNDS = 25, 3  # A search's forms start from weights that are nearly right.
_FULL_STEPS = 6  # After so many, weights that follow the signal take half steps, which ends any swinging.
_SETTLED = 2e-3  # Weights that change by less than this share have converged.
_LONGEST_STRIDE = 0.7  # In the log of a weight, unless a plain step is longer.
_STILL = 0.01  # So has a fit that moves by less than so many standard errors. Heavy tails can creep for long.


@np.errstate(all="ignore")
def reweighted(
    model: Model,
    sample: Sample,
    solve: Solver,
    predict: Callable[[Array], Array],
    starts: Array | None = None,
    in_haste: bool = False,
) -> Fits:
    """A group drops out once its weights have settled, unless the fit is a joint one."""
    noise, own, is_joint = model.noise, int(model.having(Role.OWN).sum()), model.having(Role.SHARED).any()
    guess = None if starts is None else Scatter(noise, sample, predict(starts), own)
    weights, everyone = first_weights(noise, sample, guess), np.arange(len(sample))
    fits = solve(weights, everyone, None)
    scatter = Scatter(noise, sample, predict(fits.theta), own)
    if guess and noise.tails and not is_joint and (better := guess.loss < scatter.loss).any():
        # The first weights also distrust a real feature that only one or two rows show.
        fits.theta[better] = starts[better]  # type: ignore[index]
        scatter = Scatter(noise, sample, predict(fits.theta), own)
    moving, stride = np.ones(len(sample), bool), _Stride()
    for done in range(_HASTY_ROUNDS if in_haste else _ROUNDS):
        change = np.where(np.isfinite(scatter.weights), scatter.weights / weights, 1.0)
        moving &= np.maximum.reduceat(np.abs(change - 1), sample.offsets[:-1]) > _SETTLED
        if not moving.any():
            break
        if is_joint:
            weights = weights * change ** stride.along(np.log(change))
        else:
            weights = weights * (np.sqrt(change) if noise.power and done >= _FULL_STEPS else change)
        moving |= is_joint
        groups, before = np.flatnonzero(moving), scatter.predicted
        fits[groups] = solve(weights, groups, fits.theta[groups])
        scatter = Scatter(noise, sample, predict(fits.theta), own)
        if noise.tails and done > 1:
            moving &= (
                sample.sums(weights * (scatter.predicted - before) ** 2)
                > _STILL**2 * fits.squares / sample.sizes
            )
    fits.gram[:, -1, -1] = scatter.squares / scatter.level
    return replace(fits, loss=np.where(fits.found, scatter.loss, np.inf))


class _Stride:
    """Aitken's relaxation. A shared constant and the groups' weights can chase each other for many rounds,
    each a like share of the last. Two rounds show how much is to come."""

    def __init__(self) -> None:
        self._last: Array | None = None
        self._length = 1.0

    def along(self, step: Array) -> float:
        """What multiple of this step to take."""
        if self._last is not None:
            bend = step - self._last
            length = np.nan_to_num(-self._length * (self._last @ bend) / (bend @ bend), nan=1.0)
            longest = np.clip(_LONGEST_STRIDE / np.abs(step).max(), 1, 10)
            self._length = float(np.clip(length if length > 0 else 1.0, 0.5, longest))
        self._last = step
        return self._length


@np.errstate(all="ignore")
def first_weights(noise: Noise, sample: Sample, guess: Scatter | None = None) -> Array:
    """Those to begin with: from a guess at the curve, or else from the measurements themselves."""
    curve = _local_medians(sample) if noise.tails else sample.y
    if noise.counts:
        curve = curve + 0.1 * sample.each(sample.means(sample.y))
    scatter = Scatter(noise.but(tails=None), sample, curve, 0)
    weights = (
        scatter.weights
        if guess is None
        else Scatter(scatter.noise, sample, guess.predicted, guess.own).weights
    )
    weights = np.where(np.isfinite(weights), weights, scatter.weights)
    if not noise.tails:
        return weights
    squares = scatter.residuals**2  # Rows unlike their neighbours may be outliers.
    usual = np.maximum(
        4 * sample.medians(squares), 1e-3 * sample.total / sample.sums(scatter.variance) + 1e-300
    )
    return weights * (noise.tails + 1) / (noise.tails + squares / sample.each(usual))


@lru_cache(maxsize=4)
def _local_medians(sample: Sample) -> Array:
    """The median target of each row and its four nearest neighbours. Small groups keep theirs."""
    moves = (sample.each(sample.X[sample.offsets[:-1]]) != sample.X).any(axis=0)  # A dose, say, does not.
    X, medians = sample.X[:, moves] if moves.any() else sample.X, sample.y.copy()
    rows = np.flatnonzero(sample.each(sample.sizes >= 8))
    if len(rows) and X.shape[1] == 1:
        order, groups = sample.sorted_rows(X[:, 0]), sample.owners[rows]
        middles = rows.clip(sample.offsets[groups] + 2, sample.offsets[groups + 1] - 3)
        medians[order[rows]] = np.median(sample.y[order[middles[:, None] + np.arange(-2, 3)]], axis=1)
    elif len(rows) and X.shape[1]:
        from scipy.spatial import KDTree

        centred = X - sample.each(sample.sums(X) / sample.sizes[:, None])
        places = centred / sample.each(np.sqrt(sample.sums(centred**2)).clip(1e-300))
        places = np.column_stack([places, 100.0 * sample.owners])  # That keeps the groups apart.
        medians[rows] = np.median(sample.y[KDTree(places).query(places[rows], k=5)[1]], axis=1)
    return medians
