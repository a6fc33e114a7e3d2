"""BFGS with a weak Wolfe line search, which also converges at the kinks of a loss such as the mean absolute
error (Lewis and Overton, 2013). SciPy's strong line search stalls there.

Many descents go on side by side, each at its own pace, so that they share NumPy's overhead.
"""

from typing import NamedTuple

import numpy as np

from wheeler.fitting.losses import Losses
from wheeler.forms import Array
from wheeler.models.sample import Mask

_NUDGE = 1e-7  # Of an axis. It is far shorter than the way to the next kink, until the end.
_PROBE = 0.3  # Of an axis: about a standard error.
_DECREASE, _CURVATURE = 1e-4, 0.9  # Wolfe's conditions.
_MOST_TRIALS = 12


class Patience(NamedTuple):
    """When a descent ends."""

    trials: int  # Of the loss, over all its line searches.
    tolerance: float  # What may be left to gain, as a share of the rise in loss along one axis.

    @classmethod
    def of(cls, constants: int, hurried: bool) -> "Patience":
        return cls(12 * constants, 1e-4) if hurried else cls(100 * constants, 1e-8)


class Descents(NamedTuple):
    """Each field has an entry for each start."""

    theta: Array
    loss: Array
    distance: Array  # From the start, in axes.
    converged: Mask


@np.errstate(all="ignore")
def descend(losses: Losses, starts: Array, axes: Array, patience: Patience) -> Descents:
    """The columns of each start's `axes` are steps of like effect on the fit, so that units do not matter.

    A column of zeros is no axis.
    """
    bfgs = _Bfgs(losses, starts, axes, patience.tolerance)
    for left in reversed(range(patience.trials)):
        if not bfgs.going.any():
            break
        over = bfgs.try_lengths()
        bfgs.step(over if left else bfgs.going & bfgs.has_fallen)
    return Descents(bfgs.theta, bfgs.loss, np.linalg.norm(bfgs.place, axis=1), bfgs.converged)


class _Bfgs:
    """The state of all the descents. Places, slopes and directions are measured in axes."""

    def __init__(self, losses: Losses, starts: Array, axes: Array, tolerance: float):
        count, size = len(starts), axes.shape[2]
        self._losses, self._axes, self._nudges = losses, axes, _NUDGE * axes.swapaxes(1, 2)
        self.theta, self.place = starts.copy(), np.zeros((count, size))
        self.loss = losses.at(starts, np.ones(count, bool))
        self.going, self.converged = np.isfinite(self.loss), np.zeros(count, bool)
        self._slope = self._gradient(starts, self.loss, self.going)
        self._unit = self._curvature()
        self._least_gain = tolerance * self._unit
        self._inverse = np.eye(size) / self._unit[:, None, None]  # Of the Hessian.
        # A line search tries a length between one that is too short and one that is too long.
        self._length, self._short, self._long, self._trials = np.zeros((4, count))
        self._short_loss, self._short_slope = self.loss.copy(), self._slope.copy()
        self._aim(self.going.copy())

    @property
    def has_fallen(self) -> Mask:
        """Whose line searches have found a length that lowers the loss."""
        return self._short > 0

    def try_lengths(self) -> Mask:
        """One trial along each direction. Returns whose line searches are over."""
        length, short, long = self._length, self._short, self._long
        trial = self.theta + length[:, None] * self._move
        loss = self._losses.at(trial, self.going)
        fell = loss < self.loss + _DECREASE * length * self._expected
        if fell.any():
            self._short_slope[fell] = self._gradient(trial, loss, fell)[fell]
            self._short_loss[fell], short[fell] = loss[fell], length[fell]
        long[~fell] = length[~fell]
        length[:] = np.where(long == np.inf, 4 * length, np.where(short > 0, (short + long) / 2, long / 4))
        self._trials += 1
        is_level = np.vecdot(self._short_slope, self._direction) > _CURVATURE * self._expected
        return self.going & ((fell & is_level) | (self._trials >= _MOST_TRIALS))

    def step(self, over: Mask) -> None:
        """To the last length that lowered the loss."""
        if (stalled := over & ~self.has_fallen).any():  # A kink or a wall is nearer than the nudge.
            self.converged |= stalled & (-self._expected < 1e-3 * self._unit)
            self.going, over = self.going & ~stalled, over & ~stalled
        if not over.any():
            return
        length = self._short[over, None]
        step, change = length * self._direction[over], (self._short_slope - self._slope)[over]
        self.theta[over] += length * self._move[over]
        self.place[over] += step
        self.loss[over], self._slope[over] = self._short_loss[over], self._short_slope[over]
        curvature = np.vecdot(step, change)[:, None]
        scaled = np.where(curvature > 0, step / curvature, 0.0)[:, :, None]
        turn = np.eye(step.shape[1]) - scaled * change[:, None]
        self._inverse[over] = turn @ self._inverse[over] @ turn.swapaxes(1, 2) + scaled * step[:, None]
        self._aim(over)

    def _aim(self, fresh: Mask) -> None:
        """Begin these line searches, unless there is too little left to gain."""
        self._direction = -np.vecdot(self._inverse, self._slope[:, None])
        self._move = np.vecdot(self._axes, self._direction[:, None])
        self._expected = np.vecdot(self._slope, self._direction)
        self._length[fresh], self._short[fresh], self._long[fresh], self._trials[fresh] = 1, 0, np.inf, 0
        settled = fresh & ~(-self._expected > self._least_gain)
        self.converged |= settled
        self.going &= ~settled

    def _gradient(self, theta: Array, loss: Array, wanted: Mask) -> Array:
        nudged = wanted[:, None] & self._nudges.any(axis=2)
        rises = self._losses.around(theta, self._nudges, nudged) - loss[:, None]
        if (walled := nudged & (rises == np.inf)).any():
            rises[walled] = (loss[:, None] - self._losses.around(theta, -self._nudges, walled))[walled]
        return np.where(np.isfinite(rises), rises / _NUDGE, 0.0)

    def _curvature(self) -> Array:
        """A first guess at the second derivative, which keeps the first step within an axis.

        It is from the gentler side, since the other may lead towards a pole.
        """
        is_axis = self._axes.any(axis=1)
        step = _PROBE * is_axis / np.sqrt(is_axis.sum(axis=1, keepdims=True).clip(1))
        move, rise = np.vecdot(self._axes, step[:, None]), np.vecdot(self._slope, step)
        ends = [self._losses.at(self.theta + side * move, self.going) - side * rise for side in (1, -1)]
        bend = (np.minimum(*ends) - self.loss) * 2 / _PROBE**2
        return np.fmax(np.where(bend < np.inf, bend, 0.0), np.hypot.reduce(self._slope, axis=1).clip(1e-300))
