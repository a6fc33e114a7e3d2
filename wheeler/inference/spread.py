"""Do the residuals show noise that grows with the signal, or outliers? Either can pass for the other."""

import itertools
from typing import NamedTuple

import numpy as np

from wheeler.forms import Array
from wheeler.inference.linearised import Linearised
from wheeler.models.noise import ROBUST, Noise
from wheeler.models.sample import Sample
from wheeler.models.scatter import Scatter

DECISIVE = 4.0  # Nats that a departure from even noise must gain. By chance, under 1 in 200 does.
_MATERIAL = 0.01  # And so many nats for each spare row, since linearising is not exact.
_PLAINER = 2.0  # Nats by which relative errors over an absolute floor are preferred to their rivals.
_SUSPECT = 2.0  # Standard deviations of a quick test, below which nothing is tried.
_OUTLIER_SHARES = np.array([0.003, 0.02, 0.06, 0.15])
_OUTLIER_VARIANCES = np.array([16.0, 100.0, 1e4])  # As multiples of the other rows'.


class Spread(NamedTuple):
    """A noise model, and the weights that it gives."""

    noise: Noise
    weights: Array  # For the linearised rows: they even out the noise, and all but remove outliers.


def learn_spread(fit: Linearised, sample: Sample, noise: Noise, *, tails: bool) -> Spread:
    """The best of `noise` as it is, with a variance that follows the signal, with outliers, and with both.

    Of noise that has a power already, only the floor is learnt. `tails` says whether to look for outliers.
    """
    plain = Spread(noise, _weights(fit, sample, noise))
    weighted = fit.weighted(plain.weights)
    if not noise.power and not _is_suspect(weighted):
        return plain
    # Correlated rows repeat each other's evidence.
    products = weighted.residuals[:, 1:] * weighted.residuals[:, :-1]
    lag = max(np.mean(products.sum(axis=1) / weighted.squares), 0)
    price = (DECISIVE + _MATERIAL * fit.spare.sum()) * (1 + lag**2) / (1 - lag**2)

    def merit(spread: Spread) -> float:
        likelihood = float(np.nan_to_num(fit.restricted(spread.weights).sum(), nan=-np.inf))
        return likelihood - price * (spread.noise != noise)

    def with_outliers(spread: Spread) -> tuple[float, Spread, Array]:
        evidence, trust = _outliers(fit.weighted(spread.weights))
        heavy = Spread(spread.noise.but(tails=ROBUST.tails), spread.weights * trust)
        return merit(spread) + evidence - price, heavy, trust

    growing = _best_variance(fit, sample, noise, 1.0)
    choices = [(merit(plain), plain), (merit(growing), growing)]
    if tails:
        merit_alone, alone, trust = with_outliers(plain)
        choices += [(merit_alone, alone), with_outliers(growing)[:2]]
        if (trust < 1).any():
            choices.append(with_outliers(_best_variance(fit, sample, noise, trust))[:2])
    return max(choices, key=lambda choice: choice[0])[1]


def _weights(fit: Linearised, sample: Sample, noise: Noise) -> Array:
    groups = np.arange(len(sample)).repeat(fit.predicted.shape[1])
    scatter = Scatter(noise, sample, sample.y, 0)
    variance = scatter.variance_at(fit.predicted.ravel(), groups).reshape(fit.predicted.shape)
    return variance.min(axis=1, keepdims=True) / variance


def _is_suspect(fit: Linearised) -> bool:
    """Score tests: do the squared residuals rise with the signal, or are they too unequal?"""
    room = (1 - fit.hat()) * fit.is_real
    squares = fit.residuals**2 * (fit.spare / fit.squares)[:, None]  # Each has the mean `room`.
    ranks = np.abs(fit.predicted).argsort(axis=1).argsort(axis=1)
    ranks = ranks - ((ranks * room).sum(axis=1) / room.sum(axis=1))[:, None]
    rising = (ranks * squares).sum() / np.sqrt(2 * (ranks**2 * room**2).sum())
    expected = (3 * room**2 * (fit.spare / (fit.spare + 2))[:, None]).sum()
    unequal = ((squares**2).sum() - expected) / np.sqrt(8 * expected)
    return bool(max(rising, 1.5 * unequal) > _SUSPECT)


def _best_variance(fit: Linearised, sample: Sample, noise: Noise, trust: Array | float) -> Spread:
    """The likeliest power and floor. Floors are tried across the predictions' sizes, then near the best."""

    def merit(candidate: Noise) -> float:
        likelihood = fit.restricted(_weights(fit, sample, candidate) * trust).sum()
        oddities = (candidate.power < 2) + candidate.floor_is_relative
        return np.nan_to_num(likelihood, nan=-np.inf) - _PLAINER * oddities

    candidates = []
    for is_relative in (False, True) if np.ptp(np.log(sample.magnitude)) > 0.5 else (False,):
        sizes = (np.abs(fit.predicted) / (sample.magnitude[:, None] if is_relative else 1))[fit.is_real]
        floors = np.quantile(sizes[sizes > 0], [0, 0.05, 0.2, 0.5, 0.9]) if sizes.any() else [0.0]
        for power, floor in itertools.product([noise.power] if noise.power else [2.0, 1.0], floors):
            candidates.append(noise.but(power=power, floor=float(floor), floor_is_relative=is_relative))
    best = max(candidates, key=merit)
    for step in (4.0, 2.0, 1.4):
        best = max((best.but(floor=best.floor * factor) for factor in (1, step, 1 / step)), key=merit)
    return Spread(best, _weights(fit, sample, best))


def _outliers(fit: Linearised) -> tuple[float, Array]:
    """The log Bayes factor for some rows having a far larger variance, and weights that undo the likeliest.

    For one such row it is exact. Several can hide each other, so those that a robust fit exposes are
    weighed together as well.
    """
    room, rows = (1 - fit.hat()).clip(1e-9), fit.is_real.sum(axis=1)
    shares, inflation = _OUTLIER_SHARES[:, None, None, None], _OUTLIER_VARIANCES[:, None, None]
    explained = (fit.residuals**2 / room / fit.squares[:, None]).clip(0, 1)
    extra = (inflation - 1) * room
    alone = -(np.log1p(extra) + fit.spare[:, None] * np.log1p(-explained * extra / (1 + extra))) / 2
    one_by_one = (np.logaddexp(np.log1p(-shares), np.log(shares) + alone) * fit.is_real).sum(axis=-1)

    exposed = _exposed(fit)
    count, shares = exposed.sum(axis=1), shares[..., 0]
    together = fit.restricted(np.where(exposed, 1 / inflation, 1.0)) - fit.restricted(np.ones_like(room))
    together = together + count * np.log(shares) + (rows - count) * np.log1p(-shares)
    evidence = np.fmax(one_by_one, np.where(count > 1, together, -np.inf)).sum(axis=-1)
    best = np.unravel_index(evidence.argmax(), evidence.shape)
    return float(evidence[best]), np.where(exposed, 1 / _OUTLIER_VARIANCES[best[1]], 1.0)


def _exposed(fit: Linearised) -> np.ndarray:
    """The rows that lie far from a robust fit."""
    trust, room = np.ones(fit.is_real.shape), 1 - fit.hat()
    middle = (fit.is_real.shape[1] - (fit.spare + 1) // 2).clip(0, fit.is_real.shape[1] - 1)[:, None]
    for _ in range(6):
        squares = fit.weighted(trust).residuals ** 2 / trust / room.clip(0.3)
        squares /= np.take_along_axis(np.sort(squares, axis=1), middle, axis=1).clip(1e-300) / 0.455
        trust = 1 / (1 + squares.clip(0, 1e12) / 4)
    return squares > 12
