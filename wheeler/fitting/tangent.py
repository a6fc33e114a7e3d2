"""A fit under any loss, with its predictions taken as linear in the constants.

The form's derivatives then give the directions to search in, and the sandwich formula gives the errors.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wheeler.forms import Array
from wheeler.models.ignored import Ignored
from wheeler.models.sample import Indices

_UNSEEN = 1e-7  # A change of constants has no effect if it moves the curve by less than this share.
_LEAST_NOISE = 1e-3  # Of the signal. An exact fit has no misfit to measure steps by.
_BANDWIDTH = 0.7  # Of the noise: the step over which a loss's kinks average out into a curvature.
_MOST_ROWS = 100  # Whose slopes are measured, at one call of the loss each.


class Precision(NamedTuple):
    """What the rows say of the constants."""

    matrix: Array  # The inverse of their covariance.
    rank: int
    luck: float  # By how much a needless constant would lower the loss, on average.


@dataclass(frozen=True, eq=False)
class Tangent:
    """Predictions and their Jacobian at one theta, beside what was observed."""

    theta: Array
    predicted: Array
    jacobian: Array  # With zeros for constants that are not free.
    observed: Array
    weights: Array | None  # Of the least squares that is nearest to the loss.
    ignored: Ignored

    @cached_property
    def _visible(self) -> tuple[Array, Array]:
        """The Jacobian and the residuals, without what an ignored gain or offset makes up for."""
        columns = self.ignored.columns(self.predicted)
        if not columns:
            return self.jacobian, self.observed - self.predicted
        basis = np.column_stack([column / (math.sqrt(column @ column) or 1) for column in columns])
        both = np.column_stack([self.jacobian, self.observed])
        fitted = np.linalg.lstsq(basis, both, rcond=None)[0]
        left = both - basis @ fitted
        left[:, np.abs(left).max(axis=0) <= _UNSEEN * np.abs(both).max(axis=0)] = 0
        gain = fitted[0, -1] / math.sqrt(columns[0] @ columns[0]) if self.ignored.gain else 1.0
        return left[:, :-1], np.nan_to_num(left[:, -1] / gain)

    @cached_property
    def _geometry(self) -> tuple[Array, Array, Array]:
        """The axes, their inverse, and each row's leverage."""
        jacobian, residuals = self._visible
        roots = np.ones(len(residuals)) if self.weights is None else np.sqrt(self.weights)
        weighted = jacobian * roots[:, None]
        norms = np.sqrt(np.square(weighted).sum(axis=0))
        norms[~(norms < math.inf)] = 0
        scale = np.divide(1, norms, out=np.zeros(len(norms)), where=norms > 0)
        left, values, right = np.linalg.svd(np.where(norms > 0, weighted * scale, 0), full_matrices=False)
        seen = values > _UNSEEN
        signal = self.predicted - self.predicted.mean() if self.ignored.offset else self.predicted
        noise = max(math.hypot(*roots * residuals), _LEAST_NOISE * math.hypot(*roots * signal)) or 1.0
        lengths = noise / values[seen]
        axes = scale[:, None] * right[seen].T * lengths
        return axes, right[seen] * norms / lengths[:, None], np.square(left[:, seen]).sum(axis=1)

    @property
    def axes(self) -> Array:
        """Columns: independent steps in the constants, each of which would about double a sum of squares."""
        axes = self._geometry[0]
        # Along a valley the linear picture holds only so far.
        reach = np.abs(self.theta) + 10 * np.abs(axes[:, :1]).sum(axis=1)
        return axes / np.fmax((np.abs(axes) / reach.clip(1e-300)[:, None]).max(axis=0, initial=0), 1.0)

    def precision(self, loss: Callable[[Array, Array], float], is_smooth: bool) -> Precision | None:
        """By the sandwich formula for `loss(predicted, theta)`. None if the loss does not curve upwards."""
        (axes, inverse, leverage), rows = self._geometry, len(self.predicted)
        moves, rank = self._visible[0] @ axes, axes.shape[1]
        if not rank or rows <= rank + len(self.ignored.columns(self.predicted)):
            return Precision(np.zeros((len(self.theta),) * 2), 0, math.nan)
        least = loss(self.predicted, self.theta)

        def bend(direction: Array) -> float:
            for length in _BANDWIDTH * 0.25 ** np.arange(4):  # A long step may leave the loss's domain.
                move, step = moves @ direction * length, axes @ direction * length
                ends = loss(self.predicted + move, self.theta + step) + loss(
                    self.predicted - move, self.theta - step
                )
                if ends < math.inf:
                    return (ends - 2 * least) / length**2
            return math.nan

        unit = np.eye(rank)
        hessian = np.diag([bend(direction) for direction in unit])
        for i, j in zip(*np.triu_indices(rank, 1), strict=True):
            # Both diagonals, so that what a kink adds to every direction alike cancels.
            up, down = (bend((unit[i] + sign * unit[j]) / math.sqrt(2)) for sign in (1, -1))
            hessian[i, j] = hessian[j, i] = (up - down) / 2
        if not (np.isfinite(hessian).all() and hessian.diagonal().min() > 0):
            return None

        chosen, share = _by_leverage(leverage)
        noise = np.sqrt(np.square(moves).sum(axis=1) / leverage.clip(1e-300) / rows)
        slopes = np.empty(len(chosen))
        for place, row in enumerate(chosen):
            step, moved = noise[row] * (1e-5 if is_smooth else 1.0) or 1.0, self.predicted.copy()
            moved[row] += step
            rise = loss(moved, self.theta) - least
            if not is_smooth:
                moved[row] -= 2 * step
                rise = (rise + least - loss(moved, self.theta)) / 2
            slopes[place] = rise / step
        # A fit is drawn towards its rows, which hides some of their noise.
        hidden = (1 - leverage[chosen] - len(self.ignored.columns(self.predicted)) / rows).clip(0.1)
        scores = (
            moves[chosen] * (np.nan_to_num(slopes, posinf=0, neginf=0) / np.sqrt(hidden * share))[:, None]
        )
        meat = scores.T @ scores
        # A few rows may settle a constant, and fit well by luck. So the meat leans on what even noise gives.
        luck = np.trace(meat) / np.trace(hessian)
        meat = (meat + luck * hessian) / 2 + 1e-150 * unit
        if np.linalg.eigvalsh(hessian)[0] <= 0:
            hessian, meat = np.diag(hessian.diagonal()), np.diag(meat.diagonal())
        return Precision(inverse.T @ hessian @ np.linalg.solve(meat, hessian) @ inverse, rank, luck / 2)


def _by_leverage(leverage: Array) -> tuple[Indices, Array]:
    """All rows, or a sample that favours those with most say. With them, the chance that each had."""
    if len(leverage) <= _MOST_ROWS:
        return np.arange(len(leverage)), np.ones(len(leverage))
    chances = np.minimum(_MOST_ROWS * leverage / leverage.sum(), 1)
    order = leverage.argsort()
    chosen = order[np.diff(np.floor(chances[order].cumsum() + 0.5), prepend=0) > 0]
    return chosen, chances[chosen]
