"""Fits under any loss, with their predictions taken as linear in the constants.

The form's derivatives then give the directions to search in, and the sandwich formula gives the errors.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wheeler.fitting.losses import RowLosses, slices_of
from wheeler.forms import Array
from wheeler.models.sample import Indices, Mask

_UNSEEN = 1e-7  # A change of constants has no effect if it moves the curve by less than this share.
_LEAST_NOISE = 1e-3  # Of the signal. An exact fit has no misfit to measure steps by.
_BANDWIDTH = 0.7  # Of the noise: the step over which a loss's kinks average out into a curvature.
_MOST_ROWS = 100  # Whose slopes are measured, at one call of the loss each.
_NUDGE = 1e-5  # Of the noise: the step over which a smooth loss's slope is measured.
_ALIKE, _AS_EXPECTED = 1e-4, 0.02  # Slopes, and curvatures, that differ by less than this share are the same.


class Precision(NamedTuple):
    """What each group's rows say of its constants."""

    matrix: Array  # The inverse of their covariance. NaN where the loss does not curve upwards.
    rank: Indices
    luck: Array  # By how much a needless constant would lower the loss, on average.


class _Geometry(NamedTuple):
    axes: Array  # By group, in columns. Those beyond its rank are 0.
    inverse: Array
    noise: Array  # By group: the length of its weighted residuals.


@dataclass(frozen=True, eq=False)
class Tangent:
    """Predictions and their Jacobian at each group's theta.

    The sample of `losses` has what was observed, and the weights of the least squares that is nearest.
    """

    losses: RowLosses
    theta: Array
    predicted: Array
    jacobian: Array  # With zeros for constants that are not free.

    @classmethod
    def at(cls, losses: RowLosses, theta: Array) -> "Tangent":
        return cls(losses, theta, losses.predict(theta), losses.jacobian(theta))

    @property
    def axes(self) -> Array:
        """Columns: independent steps in the constants, each of which would about double a sum of squares."""
        axes = self._geometry.axes
        # Along a valley the linear picture holds only so far.
        reach = (np.abs(self.theta) + 10 * np.abs(axes[:, :, 0])).clip(1e-300)
        return axes / np.fmax((np.abs(axes) / reach[:, :, None]).max(axis=1, keepdims=True), 1.0)

    @np.errstate(all="ignore")
    def precision(self, wanted: Mask, is_smooth: bool) -> Precision:
        """By the sandwich formula."""
        (axes, inverse, _), ignored = self._geometry, self.losses.ignored
        is_axis, unit = axes.any(axis=1), np.eye(self.theta.shape[1])
        is_axis &= (self.losses.sample.sizes > is_axis.sum(axis=1) + ignored.gain + ignored.offset)[:, None]
        rank, least = (
            is_axis.sum(axis=1),
            self.losses.of_predictions(self.predicted.copy(), self.theta, wanted),
        )
        multiple = self._multiple_of_squares(least, wanted & is_smooth & (rank > 0))
        hessian = self._hessian(least, is_axis & wanted[:, None], multiple)
        curves = np.isfinite(hessian).all(axis=(1, 2)) & ((hessian.diagonal(0, 1, 2) > 0) == is_axis).all(
            axis=1
        )
        curves &= wanted & (rank > 0)
        hessian[~curves] = unit
        meat = self._meat(least, curves, multiple, is_smooth)
        # A few rows may settle a constant, and fit well by luck. So the meat leans on what even noise gives.
        luck = meat.trace(0, 1, 2) / hessian.trace(0, 1, 2)
        hessian += unit * ~is_axis[:, None]
        meat = (meat + luck[:, None, None] * hessian) / 2 + 1e-150 * unit
        is_saddle = np.linalg.eigvalsh(hessian)[:, 0] <= 0
        hessian[is_saddle] *= unit
        meat[is_saddle] *= unit
        matrix = inverse.mT @ hessian @ np.linalg.solve(meat, hessian) @ inverse
        matrix[~curves], matrix[rank == 0] = np.nan, 0
        return Precision(matrix, rank, np.where(curves, luck / 2, np.nan))

    @cached_property
    def _shape(self) -> Array:
        """The predictions, without an offset that the loss ignores."""
        sample = self.losses.sample
        return self.predicted - sample.each(sample.means(self.predicted) * self.losses.ignored.offset)

    @cached_property
    def _visible(self) -> tuple[Array, Array]:
        """The Jacobian and the residuals, without what an ignored gain or offset makes up for."""
        sample, ignored, shape = self.losses.sample, self.losses.ignored, self._shape[:, None]
        if not ignored:
            return self.jacobian, sample.y - self.predicted
        both = np.column_stack([self.jacobian, sample.y])
        left, gain = (
            both - sample.each(sample.sums(both) / sample.sizes[:, None] * ignored.offset),
            np.ones(1),
        )
        if ignored.gain:
            gains = sample.each(np.nan_to_num(sample.sums(shape * left) / sample.sums(shape**2)))
            left, gain = left - gains * shape, gains[:, -1]
        left *= sample.each(sample.sums(np.abs(left)) > _UNSEEN * sample.sums(np.abs(both)))
        return left[:, :-1], np.nan_to_num(left[:, -1] / gain)

    @cached_property
    def _geometry(self) -> _Geometry:
        (jacobian, residuals), sample = self._visible, self.losses.sample
        weighted = jacobian * np.sqrt(sample.weights)[:, None]
        norms = np.sqrt(sample.sums(weighted**2))
        norms[~(norms < math.inf)] = 0
        scale = np.divide(1, norms, out=np.zeros(norms.shape), where=norms > 0)
        weighted = np.where(sample.each(norms > 0), weighted * sample.each(scale), 0)
        values, right = np.zeros(norms.shape), np.zeros(norms.shape + norms.shape[1:])
        for size in set(sample.sizes.tolist()):
            groups = np.flatnonzero(sample.sizes == size)
            blocks = weighted[sample.offsets[groups, None] + np.arange(size)]
            _, values[groups, :size], right[groups, :size] = np.linalg.svd(blocks, full_matrices=False)
        misfit, signal = (np.sqrt(sample.sums(sample.weights * each**2)) for each in (residuals, self._shape))
        noise = np.fmax(misfit, _LEAST_NOISE * signal)
        noise[~((noise > 0) & (noise < math.inf))] = 1
        right, lengths = right * (values > _UNSEEN)[:, :, None], noise[:, None] / values.clip(_UNSEEN)
        axes = scale[:, :, None] * right.mT * lengths[:, None]
        return _Geometry(axes, right * norms[:, None] / lengths[:, :, None], noise)

    @cached_property
    def _moves(self) -> Array:
        """What a step along each axis does to each row."""
        rows, jacobian = slices_of(self.losses.sample), self._visible[0]
        return np.vstack([jacobian[own] @ axes for own, axes in zip(rows, self._geometry.axes, strict=True)])

    @cached_property
    def _deviations(self) -> Array:
        """Each row's noise."""
        sample = self.losses.sample
        return sample.each(self._geometry.noise / np.sqrt(sample.sizes)) / np.sqrt(sample.weights)

    def _hessian(self, least: Array, is_axis: Mask, multiple: Array) -> Array:
        """Along the axes. That of a sum of squares is known, unless a bend shows a penalty on constants."""
        unit, expected = np.eye(is_axis.shape[1]), multiple * self._geometry.noise**2
        bend = self._bend(unit.sum(axis=0) / len(unit) ** 0.5, least, multiple > 0) / is_axis.mean(axis=1)
        is_known = (np.abs(bend - expected) < _AS_EXPECTED * expected)[:, None] & is_axis
        hessian, is_axis = np.zeros((len(least), *unit.shape)), is_axis & ~is_known
        for i, along in enumerate(unit):
            hessian[:, i, i] = self._bend(along, least, is_axis[:, i])
            for j, across in enumerate(unit[:i]):
                # Both diagonals, so that what a kink adds to every direction alike cancels.
                up, down = (self._bend((along + s * across) / 2**0.5, least, is_axis[:, i]) for s in (1, -1))
                hessian[:, i, j] = hessian[:, j, i] = (up - down) / 2
        return hessian + np.where(is_known, expected[:, None], 0)[:, None] * unit

    def _bend(self, direction: Array, least: Array, wanted: Mask) -> Array:
        """The second derivative, or 0 if it is not wanted."""
        bends, loss = np.where(wanted, np.inf, 0.0), self.losses.of_predictions
        move, step = (np.einsum("...j,j", each, direction) for each in (self._moves, self._geometry.axes))
        for length in _BANDWIDTH * 0.25 ** np.arange(4):  # A long step may leave the loss's domain.
            if not (left := bends == np.inf).any():
                break
            up, down = (
                loss(self.predicted + s * move, self.theta + s * step, left) for s in (length, -length)
            )
            bends[left] = (up + down - 2 * least)[left] / length**2
        return bends

    def _meat(self, least: Array, wanted: Mask, multiple: Array, is_smooth: bool) -> Array:
        """The covariance of the loss's gradient along the axes, from the pull of each row."""
        sample, ignored, moves = self.losses.sample, self.losses.ignored, self._moves
        noise = self._geometry.noise
        leverage = sample.weights * np.square(moves).sum(axis=1) / sample.each(noise**2)
        slopes = np.nan_to_num(sample.each(multiple)) * sample.weights * self._visible[1]
        shares, rows = np.ones(len(slopes)), slices_of(sample)
        for group in np.flatnonzero(wanted & np.isnan(multiple)).tolist():
            own = rows[group]
            chosen, shares[own] = _by_leverage(leverage[own])
            steps = self._deviations[own][chosen] * (_NUDGE if is_smooth else 1.0)
            rises = self._rises(group, own, chosen, steps, least[group])
            if not is_smooth:
                rises = (rises - self._rises(group, own, chosen, -steps, least[group])) / 2
            slopes[own][chosen] = rises / steps
        # A fit is drawn towards its rows, which hides some of their noise.
        hidden = (1 - leverage - sample.each((ignored.gain + ignored.offset) / sample.sizes)).clip(0.1)
        pulls = np.nan_to_num(moves * (slopes / np.sqrt(hidden * shares))[:, None], posinf=0, neginf=0)
        return np.array([pulls[own].T @ pulls[own] for own in rows])

    def _rises(self, group: int, own: slice, chosen: Indices, steps: Array, least: float) -> Array:
        """Of one group's loss, as each of these rows' predictions moves alone."""
        loss, predicted, theta, ends = (
            self.losses.functions[group],
            self.predicted[own],
            self.theta[group],
            [],
        )
        for row, step in zip(chosen.tolist(), steps.tolist(), strict=True):
            moved = predicted.copy()
            moved[row] += step
            ends.append(loss(moved, theta))
        return np.array(ends) - least

    def _multiple_of_squares(self, least: Array, wanted: Mask) -> Array:
        """The loss's change over that of half the sum of squares. NaN if it depends on which rows move."""
        sample, residuals = self.losses.sample, self._visible[1]
        places = np.arange(len(residuals)) - sample.each(sample.offsets[:-1])
        patterns = (
            np.abs(residuals / self._deviations),
            2 * places < sample.each(sample.sizes),
            np.sin(places) ** 2,
        )
        pulls, first = -sample.weights * residuals, None
        for pattern in patterns:
            move = -_NUDGE * self._deviations * np.sign(residuals) * pattern
            rise = self.losses.of_predictions(self.predicted + move, self.theta, wanted) - least
            multiple = rise / sample.sums(pulls * move)
            first = multiple if first is None else first
            wanted = wanted & (np.abs(multiple - first) < _ALIKE * np.abs(first))
        return np.where(wanted, multiple, np.nan)


def _by_leverage(leverage: Array) -> tuple[Indices, Array]:
    """All rows, or a sample that favours those with most say. With them, the chance that each row had."""
    if len(leverage) <= _MOST_ROWS:
        return np.arange(len(leverage)), np.ones(len(leverage))
    chances = np.minimum(_MOST_ROWS * leverage / leverage.sum(), 1)
    order = leverage.argsort()
    return order[np.diff(np.floor(chances[order].cumsum() + 0.5), prepend=0) > 0], chances
