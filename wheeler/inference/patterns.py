"""Do the residuals follow a pattern along a column? It may be drifting noise, or a form that misses."""

import itertools
from typing import NamedTuple

import numpy as np

from wheeler.forms import Array
from wheeler.inference.linearised import Linearised
from wheeler.inference.spread import DECISIVE
from wheeler.models.noise import Drift

_CORRELATIONS = (0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.87, 0.93, 0.97, 0.99)
_SHARES = (1.0, 0.75, 0.5, 0.25)
_PLAINER = 2.0  # Nats by which pure AR(1) noise is preferred to a mixture with independent noise.
_SUSPECT = 1.5  # Standard deviations of the correlation between neighbours, below which nothing is tried.
_FAINT = 0.05  # A correlation too small to matter.
_MATERIAL = 0.1  # A share of the residuals that is misfit.
_PLAUSIBLE = 4.0  # Nats. A trend must stand out under every drift that is within so many of the likeliest.
_PARTS = 12  # Of a group, in which residuals are summed to compare them with another group's.
_CLEAR = 3.7  # Standard deviations of the test for a trend: P = 1e-4.


class Pattern(NamedTuple):
    """What the residuals show along a column: drifting noise, misfit, both or neither."""

    drift: Drift | None = None
    evidence: float = 0.0  # For it, in nats.
    misfit: float = 0.0  # The share of the residuals that is a smooth trend which no drift would give.

    @property
    def misses(self) -> bool:
        return bool(self.misfit > _MATERIAL)


def learn_pattern(fit: Linearised, along: str) -> Pattern:
    """Look for drift and misfit. `fit` has consecutive rows in that column's order, evenly weighted."""
    if not _is_suspect(fit):
        return Pattern()
    # The order of replicates is unknown, so nothing can be said of what carries over between them.
    has_order = (np.diff(fit.key) == 0)[fit.is_real[:, 1:]].mean() < 0.1
    drifts = np.array([(0.0, 1.0), *itertools.product(_CORRELATIONS, _SHARES if has_order else ())])
    size = fit.columns.shape[2]
    flexible = fit.with_trends(size + 2)
    gram, determinant = flexible.whitened(*drifts.T)
    without_trends = [*range(size - 1), -1]
    rigid, rigid_squares = fit.solved(gram[..., without_trends, :][..., without_trends])
    free, free_squares = flexible.solved(gram)

    plausible = (merit := _merit(free - determinant, drifts)) > merit.max() - _PLAUSIBLE
    deviates = _trend_test(fit, flexible, rigid_squares - free_squares)
    is_trend = deviates[plausible].min(initial=np.inf) > _CLEAR
    misfit = 1 - np.median(flexible.squares / flexible.spare.clip(1) / (fit.squares / fit.spare.clip(1)))
    pattern = Pattern(misfit=max(float(misfit) * is_trend, _shared_misfit(fit)))

    merit = _merit(rigid - determinant, drifts)
    if (evidence := merit.max() - merit[0]) < DECISIVE + 0.005 * fit.spare.sum():
        return pattern
    drift = Drift(along, *_refined(fit, *drifts[merit.argmax()]))
    return Pattern(drift, float(evidence), 1.0 if _is_smooth(fit, drift) else pattern.misfit)


def _is_suspect(fit: Linearised) -> bool:
    """Durbin and Watson's test. A fit makes neighbours' residuals differ, as the hat matrix says."""
    residuals = fit.residuals * np.sqrt(fit.spare / fit.squares)[:, None]
    excess = (residuals[:, 1:] * residuals[:, :-1]).sum() + fit.hat(lag=1).sum()
    return bool(excess > max(_SUSPECT * np.sqrt(fit.spare.sum()), _FAINT * fit.spare.sum()))


def _shared_misfit(fit: Linearised) -> float:
    """How alike the groups' residuals are, if more so than chance allows. Their noise is independent."""
    groups, rows = fit.is_real.shape
    parts = min(rows, _PARTS)
    part = np.arange(rows) * parts // (rows - fit.is_real[:, ::-1].argmax(axis=1))[:, None]
    shapes = np.einsum("gr,grp->gp", fit.residuals, part[:, :, None] == np.arange(parts))
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True).clip(1e-300)
    resultant = (shapes.sum(axis=0) ** 2).sum()
    # Rayleigh's test, as if a slow drift left each group only three directions to go in. P = 0.003.
    return float((resultant - groups) / (groups * (groups - 1))) if 3 * resultant / groups > 14 else 0.0


def _is_smooth(fit: Linearised, drift: Drift) -> bool:
    """Whether the residuals are smoother than noise: even their steps from row to row are correlated."""
    residuals = fit.residuals / np.sqrt(fit.squares)[:, None]
    steps = (residuals[:, 1:] - drift.correlation * drift.share * residuals[:, :-1]) * fit.is_real[:, 1:]
    correlation = (steps[:, 1:] * steps[:, :-1]).sum() / (steps**2).sum()
    return bool(correlation > max(0.3, 2.5 / np.sqrt(fit.spare.sum())))


def _merit(likelihoods: Array, drifts: Array) -> Array:
    return np.nan_to_num(likelihoods.sum(axis=1), nan=-np.inf) - _PLAINER * (drifts[:, 1] < 1)


def _trend_test(fit: Linearised, flexible: Linearised, log_ratios: Array) -> Array:
    """All groups' F tests as one normal deviate, after Bartlett, and Wilson and Hilferty."""
    added = fit.spare - flexible.spare
    freedom = max(added.sum(), 1)
    chi_squared = (log_ratios * (flexible.spare + added / 2 - 1).clip(0)).sum(axis=1)
    return (np.cbrt(chi_squared / freedom) - 1 + 2 / (9 * freedom)) / np.sqrt(2 / (9 * freedom))


def _refined(fit: Linearised, correlation: float, share: float) -> tuple[float, float]:
    """The drift's correlation and share, averaged over the values that may be right.

    Errors' variances go as 1/(1 - correlation)**2, so it is that which is averaged.
    """
    # A drift that is slower than the record is long cannot be told from the constants.
    least = min(2 / np.median(fit.is_real.sum(axis=1)), 0.5)
    gaps = np.geomspace(max(0.2 * (1 - correlation), least), min(2.5 * max(1 - correlation, least), 1), 21)
    shares = np.array([1.0] if share == 1 else [share - 0.12, share, share + 0.12])
    gram, determinant = fit.whitened(np.tile(1 - gaps, len(shares)), shares.repeat(len(gaps)))
    likelihood = np.nan_to_num((fit.solved(gram)[0] - determinant).sum(axis=1), nan=-np.inf)
    chance = np.exp(likelihood - likelihood.max()).reshape(len(shares), -1) * gaps
    gap = np.average(gaps**-2, weights=chance.sum(axis=0)) ** -0.5
    return round(1 - float(gap), 4), round(float(np.average(shares, weights=chance.sum(axis=1))), 2)
