"""Rows that are known only to lie beyond a limit: Tobin's (1958) likelihood, as least squares sees it.

Such a row's *margin* is how far the curve lies on the stated side of its limit, in standard deviations. Its
likelihood is the noise's cumulative probability at the margin. Newton's method treats it as a row with a
working target and a share of the usual weight: nearly all if the curve is on the wrong side, and nearly none
if it is well beyond the limit.
"""

import math
from typing import NamedTuple

import numpy as np

from wheeler.data.columns import Sides
from wheeler.forms import Array
from wheeler.models.sample import Indices

_LEAST_SHARE = 1e-30  # A weight of zero would mark a row as padding.
_FAR = 1e4  # Beyond this margin, the share would be lost to rounding.


class Tail(NamedTuple):
    """At each margin: minus the log-likelihood, and its first two derivatives."""

    neg_log_likelihood: Array
    hazard: Array  # Minus its slope. For Gaussian noise, the inverse Mills ratio.
    share: Array  # Its curvature, which is the row's share of the usual weight.

    @classmethod
    def at(cls, margins: Array, tails: float | None = None) -> "Tail":
        from scipy.special import erfcx, log_ndtr, stdtr

        near = margins.clip(-_FAR, _FAR)
        if tails is None:
            hazard, at_near = (math.sqrt(2 / math.pi) / erfcx(-z / math.sqrt(2)) for z in (margins, near))
            return cls(-log_ndtr(margins), hazard, (at_near * (near + at_near)).clip(_LEAST_SHARE, 1))
        height = math.lgamma((tails + 1) / 2) - math.lgamma(tails / 2) - math.log(tails * math.pi) / 2
        chance = stdtr(tails, near)
        hazard = np.exp(height - (tails + 1) / 2 * np.log1p(near**2 / tails)) / chance
        # On the wrong side Student's likelihood is not concave, so that part of its curvature is left out.
        share = hazard * (hazard + (tails + 1) * near.clip(0) / (tails + near**2))
        return cls(-np.log(chance), hazard, share.clip(_LEAST_SHARE))


class Limits(NamedTuple):
    """Each row's working target and weight, for one curve and noise. A measured row keeps its own."""

    targets: Array
    shares: Array
    neg_log_likelihood: Array  # Of a censored row.
    squares: Array  # Its working residual squared and weighted, in variances.
    scale_score: Array  # Its log-likelihood's derivative by log(sigma).

    @classmethod
    def none(cls, y: Array) -> "Limits":
        return cls(y.copy(), np.ones(len(y)), *np.zeros((3, len(y))))

    @classmethod
    def of(cls, sides: Sides, y: Array, predicted: Array, deviation: Array, tails: float | None) -> "Limits":
        rows = np.flatnonzero(sides)
        outwards = sides[rows] * deviation[rows]
        margins = (predicted - y)[rows] / outwards
        tail, limits = Tail.at(margins, tails), cls.none(y)
        limits.targets[rows] = predicted[rows] + outwards * tail.hazard / tail.share
        limits.shares[rows] = tail.share
        limits.neg_log_likelihood[rows] = tail.neg_log_likelihood
        limits.squares[rows] = tail.hazard**2 / tail.share
        limits.scale_score[rows] = -margins * tail.hazard
        return limits


def likeliest_variance(squares: Array, rows: Array, gaps: Array, pools: Indices, least: Array) -> Array:
    """Each pool's variance by maximum likelihood, from its measured rows and its censored ones' `gaps`.

    A gap is a margin in the target's units. The likelihood is concave in 1/sigma (Olsen, 1978).
    """

    def sums(by_row: Array) -> Array:
        return np.bincount(pools, by_row, len(squares)).astype(float)

    rows, most = np.maximum(rows, 1), least**-0.5
    precision = np.minimum(np.sqrt(rows / (squares + sums(gaps.clip(max=0) ** 2))), most)
    for _ in range(30):
        tail = Tail.at(gaps * precision[pools])
        slope = rows / precision - squares * precision + sums(gaps * tail.hazard)
        step = slope / (rows / precision**2 + squares + sums(gaps**2 * tail.share))
        before, precision = precision, (precision + step).clip(precision / 4, most)
        if not (np.abs(precision - before) > 1e-4 * precision).any():
            break
    return precision**-2.0
