"""How many constants a model truly has, and whether another can draw all its curves.

Both are found by experiment on curves without noise, so a form's spelling and parametrisation have no say.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wheeler.fitting.effort import Effort
from wheeler.fitting.engine import fit
from wheeler.forms import Array, Form
from wheeler.forms.jacobian import jacobian_at
from wheeler.forms.system import Smooth, System
from wheeler.inference.curves import Curves
from wheeler.models.model import Model, Role
from wheeler.models.noise import EVEN
from wheeler.models.sample import ROUNDING, Sample

_CURVES, _ROWS = 6, 60
_MATCHED = 1e-11  # Of a curve's variance. A match that needs a constant to be infinite is never exact.
_INDEPENDENT = 1e-9  # The least singular value of a Jacobian whose columns are of size 1.


@dataclass(frozen=True, eq=False)
class Family:
    """The curves that a model can draw. `curves` is a fit of it, which shows the sizes of its constants."""

    model: Model
    curves: Curves

    @cached_property
    def size(self) -> tuple[int, int]:
        """The independent constants that each group has, and those that the groups share."""
        shared = self.model.having(Role.SHARED)
        own = ~(shared | self.model.having(Role.FIXED))
        ranks = [_ranks(self._form, sample, theta, own, shared) for sample, theta in self._specimens]
        return max(ranks, default=(int(own.sum()), int(shared.sum())))

    def lies_within(self, other: "Family", effort: Effort) -> bool:
        """Whether the other model matches this one's curves. A search for constants may miss a few."""
        model = replace(other.model, form=other._form, noise=EVEN, population=False)
        return bool(self._specimens) and all(
            np.mean(fit(model, sample, effort).loss <= _MATCHED * sample.total + ROUNDING * sample.scale)
            >= 0.5
            for sample, _ in self._specimens
        )

    @property
    def _form(self) -> Smooth:
        return self.curves.form

    @cached_property
    @np.errstate(all="ignore")
    def _specimens(self) -> list[tuple[Sample, Array]]:
        """Curves like the fitted ones, among the data's rows; and curves whose numbers are all near 1.

        The first alone would mislead where the fit has run off to a limit, such as a straight line.
        """
        sample, random = self.curves.sample, np.random.default_rng(0)
        groups = np.resize(sample.representatives(_CURVES, ~self.curves.fitted.failed), _CURVES)
        some = sample.take(groups)
        ordered = some.X[some.sorted_rows(some.X.sum(axis=1))]
        shape = (_CURVES, _ROWS)
        one, two = (
            ordered[(some.offsets[:-1, None] + random.integers(some.sizes[:, None], size=shape)).ravel()]
            for _ in range(2)
        )
        # An input with two values is a switch, and has nothing between them.
        is_switch = np.array([len(np.unique(column)) <= 2 for column in sample.X.T], bool)
        between = np.where(is_switch, one, one + (two - one) * random.random(one.shape) ** 2)
        fitted = self.curves.fitted.theta[groups]
        like_fitted = fitted * random.uniform(0.7, 1.4, fitted.shape)
        near_one = np.where(is_switch, one, random.uniform(0.1, 4, one.shape))
        drafts = [(between, like_fitted), (near_one, random.uniform(0.4, 2.5, fitted.shape))]
        if isinstance(self._form, System):  # Its rows keep their series and courses, and so its time scale.
            drafts = [(np.column_stack([between[:, 0], one[:, 1:]]), like_fitted)]
        return [specimen for draft in drafts if (specimen := self._specimen(*draft))]

    def _specimen(self, X: Array, theta: Array) -> tuple[Sample, Array] | None:
        """Those of the curves that the model allows, and that are finite and not flat."""
        limits = self.model.limits(np.arange(len(theta)))
        theta = np.where(self.model.having(Role.SHARED), theta[0], theta).clip(limits[:, 0], limits[:, 1])
        sample = Sample(X, self._form.predict(X, theta.repeat(_ROWS, axis=0)), _ROWS * np.arange(_CURVES + 1))
        is_usable = self.model.holds(theta) & np.isfinite(sample.scale)
        if not isinstance(self._form, Form) or self._form.graph.varies:
            is_usable &= sample.total > 1e-12 * sample.scale
        kept = np.flatnonzero(is_usable)
        return (sample.take(kept), theta[kept]) if len(kept) > 1 else None


def _ranks(
    form: Smooth, sample: Sample, theta: Array, own: np.ndarray, shared: np.ndarray
) -> tuple[int, int]:
    blocks = jacobian_at(form, sample.X, sample.each(theta)).reshape(len(theta), _ROWS, -1)
    each = [_rank(block[:, own]) for block in blocks]
    apart = np.einsum("gh,grc->grhc", np.eye(len(theta)), blocks[:, :, own]).reshape(len(sample.y), -1)
    return max(each), _rank(np.hstack([apart, blocks[:, :, shared].reshape(len(sample.y), -1)])) - sum(each)


def _rank(jacobian: Array) -> int:
    if not jacobian.size:
        return 0
    return int(np.linalg.matrix_rank(jacobian / np.abs(jacobian).max(axis=0).clip(1e-300), _INDEPENDENT))
