"""Scores that follow from a least-squares fit, and so come for all groups at once."""

import numpy as np

from wheeler.forms import Array
from wheeler.runs.evidence import EXACT

ROUNDING = 1e-26  # Of a group's sum of squares: what float64 cannot resolve.


def is_flat(total: Array, scale: Array) -> np.ndarray:
    return total <= 100 * ROUNDING * scale


def likelihood_gain(loss: Array, total: Array, scale: Array) -> Array:
    """-ln(RSS/TSS)/2: the log-likelihood per row that a fit gains over the group's mean.

    `total` and `scale` are the sums of squares about the mean and about zero. A flat group has nothing
    to explain, so it scores 0 if it is reproduced, and less if not.
    """
    with np.errstate(all="ignore"):
        unexplained = np.maximum(np.maximum(loss, ROUNDING * scale) / total, EXACT)
        return -0.5 * np.where(is_flat(total, scale), np.log(1 + loss / scale), np.log(unexplained)) + 0.0
