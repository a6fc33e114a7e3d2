"""Scores that follow from a least-squares fit, and so come for all groups at once."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from wheeler.data import Group
from wheeler.evaluation.binding import BoundForm
from wheeler.forms import Array
from wheeler.inference.merit import EXACT

if TYPE_CHECKING:
    from wheeler.evaluation.fitter import Fit
    from wheeler.fitting.rows import Rows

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


def spread(y: Array, weights: Array | None = None) -> tuple[Any, Any]:
    """The `total` and `scale` of some values."""
    weights = np.ones(len(y)) if weights is None else weights
    return weights @ (y - weights @ y / weights.sum()) ** 2, weights @ y**2 or np.float64(1.0)


def own_constants(form: BoundForm) -> int:
    return len(form.constants) - len(form.shared)


def gain(form: BoundForm, group: Group, fit: "Fit") -> float:
    """The default score."""
    result = fit(form, group)
    observed = np.ravel(result.observed)
    if len(observed) <= own_constants(form):
        return 0.0  # Passing through every point shows nothing.
    return float(likelihood_gain(np.array(result.loss), *spread(observed, result.weights)))


def mse(form: BoundForm, group: Group, fit: "Fit") -> float:
    return -fit(form, group).loss / len(group)


def minus_loss(form: BoundForm, group: Group, fit: "Fit") -> float:
    return -fit(form, group).loss


# The same scores for all groups at once, from their sums of squares and the number of their own constants.
AT_ONCE: dict[Callable[..., float], Callable[[Array, "Rows", int], Array]] = {
    gain: lambda loss, rows, own: np.where(
        rows.sizes > own, likelihood_gain(loss, rows.total, rows.scale), 0.0
    ),
    mse: lambda loss, rows, own: -loss / rows.sizes,
    minus_loss: lambda loss, rows, own: -loss,
}
