"""Levenberg-Marquardt for many trials at once, given only their normal equations."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wheeler.forms import Array
from wheeler.models.sample import Indices, Mask


@dataclass(frozen=True)
class Trials:
    """Constants for some groups, which may repeat. Index it to read or replace some."""

    groups: Indices
    theta: Array
    gram: Array  # As in `Fits`. NaN where the solution runs away.
    converged: Mask

    @property
    def loss(self) -> Array:
        return np.where(np.isfinite(self.gram.sum(axis=(1, 2))), self.gram[:, -1, -1], np.inf)

    def __getitem__(self, some: Indices | Mask) -> "Trials":
        return Trials(*(values[some] for values in vars(self).values()))

    def __setitem__(self, some: Indices | Mask, trials: "Trials") -> None:
        for values, new in zip(vars(self).values(), vars(trials).values(), strict=True):
            values[some] = new

    def best(self, count: int) -> "Trials":
        """Up to so many for each group, the best first. Of those that are as good, the first stays."""
        order = np.lexsort((np.float32(np.log(self.loss + 1e-300).round(4)), self.groups))
        groups = self.groups[order]
        rank = np.arange(len(order)) - np.searchsorted(groups, groups)
        return self[order[(rank < count) & np.isfinite(self.loss[order])]]


@np.errstate(all="ignore")
def descend(
    gram_at: Callable[[Indices, Array], Array],
    groups: Indices,
    theta: Array,
    limits: Array,
    geometric: Mask,
    steps: int,
    tolerance: tuple[float, float],
) -> Trials:
    """`geometric` constants move by factors. A trial ends once a step promises less than the tolerance,
    which is a share of the loss and an amount.
    """
    low, high = limits[groups].transpose(1, 0, 2)
    theta = theta.clip(low, high)
    trials = Trials(groups, theta, gram_at(groups, theta), np.zeros(len(groups), bool))
    loss, strength, curvature = trials.loss, np.full(len(groups), 1e-4), np.zeros(theta.shape)
    moving = np.flatnonzero(np.isfinite(loss))
    for _ in range(steps):
        gram, here = trials.gram[moving], trials.theta[moving]
        pull = gram[:, :-1, -1]
        # Remembering past curvature keeps a constant from leaping off when its column fades.
        curvature[moving] = np.maximum(np.einsum("gii->gi", gram)[:, :-1], curvature[moving] / 4)
        is_held = ((here <= low[moving]) & (pull <= 0)) | ((here >= high[moving]) & (pull >= 0))
        units = np.where(is_held | (curvature[moving] < 1e-300), 0.0, curvature[moving] ** -0.5)
        enough = tolerance[0] * loss[moving] + tolerance[1]
        step = _step(gram, units, strength[moving])
        # A short step may only mean heavy damping, so ask what a lighter one would give.
        if (is_short := ((step * pull).sum(axis=1) <= 100 * enough) & (strength[moving] <= 1e-4)).any():
            step[is_short] = _step(gram[is_short], units[is_short], strength[moving][is_short] * 1e-3)
        promised = (step * pull).sum(axis=1)
        trials.converged[moving] = is_over = ~(promised > enough)
        moving, here, step, promised = (each[~is_over] for each in (moving, here, step, promised))
        if not len(moving):
            break
        by_factor = geometric & (np.abs(step) < 8 * np.abs(here))
        moved = np.where(by_factor, here * np.exp((step / here).clip(-3, 3)), here + step)
        moved = moved.clip(low[moving], high[moving])
        tried = Trials(groups[moving], moved, gram_at(groups[moving], moved), trials.converged[moving])
        fall = (loss[moving] - tried.loss) / promised
        trials[moving[fall > 0]], loss[moving[fall > 0]] = tried[fall > 0], tried.loss[fall > 0]
        strength[moving] *= np.select([fall > 0.5, fall > 0.1, fall > 0], [0.1, 0.5, 2.0], 10.0)
    return trials


def _step(gram: Array, units: Array, strength: Array) -> Array:
    matrix = gram[:, :-1, :-1] * units[:, :, None] * units[:, None, :]
    matrix += strength.clip(1e-14)[:, None, None] * np.eye(units.shape[1])
    return units * np.linalg.solve(matrix, (units * gram[:, :-1, -1])[:, :, None])[:, :, 0]
