"""The fit to a sample with censored rows: least squares on their working targets, until those settle."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wheeler.fitting.effort import Effort
from wheeler.fitting.fits import Fits
from wheeler.fitting.reweighting import first_weights
from wheeler.forms import Array
from wheeler.models.model import Model, Role
from wheeler.models.sample import ROUNDING, Indices, Sample
from wheeler.models.scatter import Scatter

# Fits some groups of a sample with no censored rows: from their last constants, or by a search from None.
Solver = Callable[[Sample, Indices, Array | None], Fits]

_ROUNDS, _HASTY_ROUNDS = 40, 8
_STILL = 1e-3  # A fit has settled once it moves by less than so many standard errors.


@np.errstate(all="ignore")
def fit_censored(model: Model, sample: Sample, solve: Solver, effort: Effort, starts: Array | None) -> Fits:
    """Fit from two starts, since a search for constants cannot see limits.

    One start leaves the censored rows out, and the other takes their limits for values.
    """
    weighted = replace(sample, precision=first_weights(model.noise, replace(sample, censored=None)))
    first = weighted.disregarding_limits
    if starts is not None:
        first = _towards(first, _scatter(model, sample, starts), np.ones(len(sample)))
    fits = _settled(model, sample, solve, first, _HASTY_ROUNDS if effort.hurried else _ROUNDS)
    if effort.hurried or not effort.draws:
        return fits
    other = _settled(model, sample, solve, replace(weighted, censored=None), _ROUNDS)
    if model.having(Role.SHARED).any():
        return min(fits, other, key=lambda each: (-each.found.sum(), each.loss[each.found].sum()))
    is_better = other.loss < fits.loss * (1 - 1e-4)
    fits[is_better] = other[is_better]
    return fits


def _scatter(model: Model, sample: Sample, theta: Array) -> Scatter:
    return Scatter.of(model, sample, model.form.predict(sample.X, sample.each(theta)))


def _settled(model: Model, sample: Sample, solve: Solver, working: Sample, rounds: int) -> Fits:
    fits = solve(working, np.arange(len(sample)), None)
    scatter, moving, pace = _scatter(model, sample, fits.theta), fits.found, np.ones(len(sample))
    for done in range(rounds):
        if not moving.any():
            break
        working, before = _towards(working, scatter, pace), scatter
        groups = np.flatnonzero(moving | scatter.is_joint)
        fits[groups] = solve(working, groups, fits.theta[groups])
        scatter = _scatter(model, sample, fits.theta)
        # A row that loses its weight may let the curve swing back across its limit. Half steps end that.
        pace = np.where((scatter.loss > before.loss * (1 + 1e-4)) | (done > 9), 0.5, pace)
        moved = sample.sums(
            np.maximum(working.weights, scatter.weights) * (scatter.predicted - before.predicted) ** 2
        )
        noise = np.maximum(scatter.squares / sample.sizes, ROUNDING * sample.scale) / scatter.level
        moving = moving & (moved > _STILL**2 * noise)
    fits.gram[:, -1, -1] = scatter.squares / scatter.level
    is_fitted = fits.found & (sample.measured > 0)
    fits.theta[~is_fitted] = np.nan
    return replace(
        fits,
        loss=np.where(is_fitted, np.nan_to_num(scatter.loss, nan=np.inf, posinf=np.inf), np.inf),
        observations=sample.measured,
        kurtosis=fits.kurtosis * sample.measured / sample.sizes,
        unfinished=fits.unfinished & (scatter.loss > 0.2 * sample.total),
    )


def _towards(working: Sample, scatter: Scatter, pace: Array) -> Sample:
    """A blend of the last problem and the scatter's. `pace` is each group's share of the new."""
    is_known = np.isfinite(scatter.weights + scatter.targets)
    share = working.each(pace) * is_known
    old, new = (1 - share) * working.weights, share * np.where(is_known, scatter.weights, 0.0)
    targets = (old * working.y + new * np.where(is_known, scatter.targets, 0.0)) / (old + new)
    return replace(working, y=targets, precision=old + new)
