"""Does the noise level differ between groups, or from the one that counts should have?"""

import math

import numpy as np

from wheeler.forms import Array
from wheeler.inference.spread import DECISIVE
from wheeler.models.noise import Levels
from wheeler.models.sample import Indices, Sample

_FREEDOMS = (0.3, 1.0, 2.0, 4.0, 8.0, 20.0, 100.0)
_SLOPES = (0.0, 1.0, 2.0, -1.0, -2.0)
_PLAINER = 2.0  # Nats by which levels that have nothing to do with a group's size are preferred.
_MOST_GROUPS = 400
_DISPERSED = 2.5  # Standard deviations. It takes little, since an estimated level does little harm.


def learn_levels(squares: Array, spare: Indices | Array, sample: Sample) -> Levels | None:
    """The likeliest prior for the groups' levels, by empirical Bayes. None if one level serves for all."""
    some = sample.representatives(_MOST_GROUPS, among=(spare > 0) & (squares > 0) & ~sample.is_flat)
    if len(some) < 2:
        return None
    squares, spare, sizes = squares[some], spare[some], np.log(sample.magnitude[some])
    counts, which = np.unique(spare, return_inverse=True)
    freedom, slope = np.array(_FREEDOMS)[:, None, None], np.array(_SLOPES)[:, None]
    # With a prior of d degrees of freedom, a group's variance over its expectation has an F distribution.
    trend = slope * (sizes - sizes.mean())
    scaled = squares / squares.mean() * np.exp(-trend)
    typical = np.exp(np.log(scaled / spare).mean(axis=-1, keepdims=True))
    for _ in range(40):
        typical = 1 / ((freedom + spare) / (freedom * typical + scaled)).mean(axis=-1, keepdims=True)
    gammas = np.array([[math.lgamma((d + n) / 2) - math.lgamma(d / 2) for n in counts] for d in _FREEDOMS])
    likelihood = gammas[:, None, which] - spare / 2 * (np.log(freedom * typical / 2) + trend)
    likelihood -= (freedom + spare) / 2 * np.log1p(scaled / (freedom * typical))
    merit = likelihood.sum(axis=-1) - _PLAINER * (slope.T != 0)
    common = -spare.sum() / 2 * (np.log(len(some) / spare.sum()) + 1)
    if not merit.max() > common + DECISIVE:
        return None
    i, j = np.unravel_index(merit.argmax(), merit.shape)
    level = typical[i, j, 0] * squares.mean() * np.exp(-_SLOPES[j] * sizes.mean())
    return Levels(float(level), _SLOPES[j], _FREEDOMS[i])


def is_poisson(sample: Sample, predicted: Array, own: int | Array) -> bool:
    """Whether counts scatter as much as Poisson noise does: Pearson's test, on rows that expect 1 or more."""
    if (sample.y % 1).any():
        return False
    rate = np.where(predicted >= 1, predicted, np.nan)
    rows = sample.sums(np.isfinite(rate) * 1.0)
    excess = np.nansum((sample.y - rate) ** 2 / rate) - (rows * (1 - own / sample.sizes).clip(0)).sum()
    return bool(abs(excess) <= _DISPERSED * np.sqrt(np.nansum(2 + 1 / rate)) + 0.05 * rows.sum())
