"""Many losses at once, as functions of their constants."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from wheeler.fitting.effort import Effort
from wheeler.forms import Array
from wheeler.forms.jacobian import jacobian_at
from wheeler.forms.system import Smooth
from wheeler.models.ignored import Ignored
from wheeler.models.model import Model
from wheeler.models.sample import Indices, Mask, Sample

Loss = Callable[[Array], float]
PredictionLoss = Callable[[Any, Array], float]

BATCH_ROWS = 16_384  # With so many at once, NumPy's overhead no longer counts.
_FAINTEST = 1e-100  # The squares of fainter predictions underflow, and a ratio of them can be anything.
_LARGEST = 1e150  # Those of larger ones overflow.


class Losses(Protocol):
    """Each has its own row of `thetas`. Those that are not `wanted` are not worked out, and are infinite."""

    def at(self, thetas: Array, wanted: Mask) -> Array: ...

    def around(self, thetas: Array, steps: Array, wanted: Mask) -> Array:
        """At each of several very short steps from each theta."""


@dataclass(frozen=True)
class SameLoss:
    """One function, at every theta."""

    loss_fn: Loss

    def at(self, thetas: Array, wanted: Mask) -> Array:
        losses = np.full(wanted.shape, np.inf)
        losses[wanted] = [self.loss_fn(theta) for theta in thetas[wanted]]
        return losses

    def around(self, thetas: Array, steps: Array, wanted: Mask) -> Array:
        return self.at(thetas[:, None] + steps, wanted)


def is_usable(size: Any, ignored: Ignored) -> Any:
    """Whether a loss may be shown predictions of which the largest has this size."""
    return (size < _LARGEST) & ((size >= _FAINTEST * ignored.gain) | (size == 0))


def slices_of(sample: Sample) -> list[slice]:
    """Each group's rows."""
    edges = sample.offsets.tolist()
    return list(map(slice, edges, edges[1:]))


@dataclass(frozen=True)
class RowLosses:
    """For each group, a function of a form's predictions in its rows.

    The form is evaluated for all groups at once, so that only those functions are called one by one.
    Constants are clipped to their limits, and a loss is infinite where a requirement is broken.
    """

    model: Model
    sample: Sample
    functions: Sequence[PredictionLoss]  # They return a float, which is never NaN.
    limits: Array
    ignored: Ignored
    effort: Effort

    def take(self, groups: Indices) -> "RowLosses":
        functions = [self.functions[group] for group in groups]
        return replace(self, sample=self.sample.take(groups), functions=functions, limits=self.limits[groups])

    def clipped(self, thetas: Array) -> Array:
        if not (self.model.bounds or self.model.fixed):
            return thetas
        return np.minimum(np.maximum(thetas, self.limits[:, 0]), self.limits[:, 1])

    def predict(self, thetas: Array) -> Array:
        rows = (
            thetas[0] if self.sample.sizes[0] > BATCH_ROWS and len(thetas) == 1 else self.sample.each(thetas)
        )
        return np.array(self.model.form.predict(self.sample.X, rows))  # A loss may write to it.

    def jacobian(self, thetas: Array) -> Array:
        """With zeros for constants that are not free."""
        assert isinstance(self.model.form, Smooth)
        jacobian = jacobian_at(self.model.form, self.sample.X, self.sample.each(thetas))
        return jacobian * (self.limits[0, 0] < self.limits[0, 1]) if self.model.fixed else jacobian

    def at(self, thetas: Array, wanted: Mask) -> Array:
        if self._is_wasteful(some := np.flatnonzero(wanted)):
            losses = np.full(len(thetas), np.inf)
            losses[some] = self.take(some).at(thetas[some], wanted[some])
            return losses
        thetas = self.clipped(thetas)
        return self.of_predictions(self.predict(thetas), thetas, wanted & self.model.holds(thetas))

    def of_predictions(self, predicted: Array, thetas: Array, wanted: Mask) -> Array:
        self.effort.check_time()
        losses, rows, functions = np.full(len(thetas), np.inf), self._rows, self.functions
        sizes = np.maximum.reduceat(np.abs(predicted), self.sample.offsets[:-1])
        groups = np.flatnonzero(wanted & is_usable(sizes, self.ignored)).tolist()
        losses[groups] = [functions[group](predicted[rows[group]], thetas[group]) for group in groups]
        return losses

    def around(self, thetas: Array, steps: Array, wanted: Mask) -> Array:
        """Along the form's tangent, from its exact derivatives."""
        losses = np.full(wanted.shape, np.inf)
        if self._is_wasteful(some := np.flatnonzero(wanted.any(axis=1))):
            losses[some] = self.take(some).around(thetas[some], steps[some], wanted[some])
            return losses
        centres = self.clipped(thetas)
        predicted, jacobian = self.predict(centres), self.jacobian(centres)
        for place, ends in enumerate(self.clipped(thetas + steps.swapaxes(0, 1))):
            moved = predicted + np.einsum("nj,nj->n", jacobian, self.sample.each(ends - centres))
            losses[:, place] = self.of_predictions(moved, ends, wanted[:, place] & self.model.holds(ends))
        return losses

    def _is_wasteful(self, groups: Indices) -> bool:
        """Whether to evaluate the form in the other groups would cost more than to pick these out."""
        return bool(len(groups) and len(self.sample.y) - self.sample.sizes[groups].sum() > BATCH_ROWS / 8)

    @cached_property
    def _rows(self) -> list[slice]:
        return slices_of(self.sample)
