"""Iteratively reweighted least squares: the fit under noise whose weights depend on the curve."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wheeler.fitting.fits import Fits
from wheeler.forms import Array
from wheeler.models.noise import Noise
from wheeler.models.sample import Indices, Sample

# Given a weight for every row, fits some groups: from their last constants, or at first from None.
Solver = Callable[[Array, Indices, Array | None], Fits]

_ROUNDS = 60
_FULL_STEPS = 6  # After so many, weights that follow the signal take half steps, which ends any swinging.
_SETTLED = 1e-3  # Weights that change by less than this share have converged.


@np.errstate(all="ignore")
def reweighted(
    noise: Noise, sample: Sample, solve: Solver, predict: Callable[[Array], Array], together: bool = False
) -> Fits:
    """A group drops out once its weights have settled, unless all are fitted `together`."""
    weights, everyone = noise.first_weights(sample), np.arange(len(sample))
    fits = solve(weights, everyone, None)
    predicted = predict(fits.theta)
    for done in range(_ROUNDS):
        change = np.nan_to_num(noise.weights(sample, predicted) / weights, nan=1.0)
        moving = np.maximum.reduceat(np.abs(change - 1), sample.offsets[:-1]) > _SETTLED
        if not moving.any():
            break
        weights = weights * (np.sqrt(change) if noise.power and done >= _FULL_STEPS else change)
        groups = everyone if together else np.flatnonzero(moving)
        fits[groups] = solve(weights, groups, fits.theta[groups])
        predicted = predict(fits.theta)
    return replace(fits, loss=np.where(fits.found, noise.loss(sample, predicted), np.inf))
