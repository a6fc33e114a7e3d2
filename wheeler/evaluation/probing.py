"""What a user's loss shows of itself when it is called on made-up predictions."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from wheeler.forms import Array
from wheeler.models.ignored import NOTHING, Ignored

RowLoss = Callable[[Array], float]  # One group's loss, as a function of its predictions. NaN if it raises.

_NEAR = 0.25  # The share of rows that count as lying on a curve.
_SAME = 1e-8  # Of what a change of shape does to the loss.
_FAINTEST_WEIGHT = 1e-12  # Of the greatest. The engine takes no row of weight zero.


def ignored_by(losses: Sequence[RowLoss], targets: Sequence[Array]) -> Ignored:
    """What makes no difference to any of these groups' losses, though a change of shape does."""
    rng, votes = np.random.default_rng(0), []
    for loss, y in zip(losses, targets, strict=True):
        near, far = (
            y + size * rng.normal(size=len(y)) * np.minimum(np.abs(y), y.std()) for size in (0.05, 0.3)
        )
        reference = loss(far)
        if not 0 < (tolerance := _SAME * abs(reference - loss(near))) < math.inf:
            continue
        changes = (2.7 * far, far / 37), (-far,), (far + 2.3 * y.std(), far + 41 * y.std())
        votes.append([all(abs(loss(each) - reference) < tolerance for each in change) for change in changes])
    gain, sign, offset = np.all(votes, axis=0).tolist() if votes else (False,) * 3
    return Ignored(gain, gain and sign, offset) or NOTHING


def equivalent_weights(loss: RowLoss, y: Array, predicted: Array) -> Array | None:
    """Those under which least squares is pulled by each row as the loss is, near these predictions.

    A row that happens to lie on the curve is weighed as if it missed by a little, or a kink in the
    loss would pin every other form to it. None if no row pulls.
    """
    misses = predicted - y
    sizes = np.abs(y).clip(1e-300)
    usual = np.minimum(np.quantile(np.abs(misses), _NEAR), sizes / 2).clip(1e-6 * sizes)
    misses = np.copysign(np.maximum(np.abs(misses), usual), misses)
    weights = np.empty(len(y))
    for row, miss in enumerate(misses):
        inner, outer = predicted.copy(), predicted.copy()
        inner[row], outer[row] = y[row] + 0.8 * miss, y[row] + 1.2 * miss
        weights[row] = (loss(outer) - loss(inner)) / miss**2
    weights = np.where(np.isfinite(weights), weights, 0.0)
    return np.maximum(weights, _FAINTEST_WEIGHT * weights.max()) if weights.max() > 0 else None
