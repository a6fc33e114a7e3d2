"""What it takes to score one form on one group, in whichever process."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wheeler.data import Group
from wheeler.evaluation.binding import BoundForm
from wheeler.evaluation.scorer import Scorer
from wheeler.fitting.effort import Effort
from wheeler.fitting.fits import Fits
from wheeler.forms import Array
from wheeler.forms.system import System
from wheeler.models.ignored import NOTHING, Ignored
from wheeler.models.model import Model


@dataclass(frozen=True, slots=True)
class Squares:
    """A least-squares problem: some rows, and their weights."""

    group: Group
    weights: Array | None

    @classmethod
    def of(cls, group: Group, weights: ArrayLike | None = None, size: int | None = None) -> "Squares":
        """Without weights, those of the group's sigma. `size` counts the residuals, if rows do not."""
        size = len(group) if size is None else size
        if weights is None:
            return cls(group, None if group.sigma is None or size != len(group) else group.sigma**-2.0)
        values = np.array(weights, dtype=float)
        if values.shape != (size,):
            if values.ndim:
                raise ValueError(
                    f"fit() needs {size} weights, one for each row, and got shape {values.shape}"
                )
            values = np.full(size, values)
        if not (values.min() >= 0 and 0 < values.max() < math.inf):
            raise ValueError("fit() needs weights that are finite, not negative, and not all zero")
        return cls(group, values)

    def counted(self) -> "Squares":
        """Without the rows of no weight."""
        if self.weights is None or self.weights.all():
            return self
        return Squares(self.group[self.weights > 0], self.weights[self.weights > 0])

    def has_rows_of(self, other: "Squares") -> bool:
        return self.group is other.group or np.array_equal(self.group.rows, other.group.rows)

    def equals(self, other: "Squares") -> bool:
        if self.weights is None or other.weights is None:
            return self.weights is other.weights and self.has_rows_of(other)
        return self.has_rows_of(other) and self.weights.tobytes() == other.weights.tobytes()


@dataclass(frozen=True, slots=True)
class Case:
    """One group, with what is known of it before its scorer is called."""

    index: int
    group: Group
    given: Array | None  # Starting values, with NaN for those not known.
    first_call: Squares  # What the scorer is expected to ask of `fit` first.
    answer: Fits | None  # The engine's answer to that. None for a form that it cannot take.
    lent: Sequence[Array] = ()  # Other groups' constants, for a second try.


@dataclass(frozen=True)
class Job:
    """What all groups have in common while one model is scored."""

    model: Model
    scorer: Scorer
    effort: Effort
    ignored: Ignored = NOTHING
    rough_steps: int | None = None  # While exploring: a Python loss gets so many steps from the engine's fit.
    has_loss: bool = False  # Whether the scorer's first fit is by such a loss, of predictions by row.

    @cached_property
    def bound(self) -> BoundForm:
        return BoundForm(self.model, self.scorer.bind)

    @cached_property
    def refining(self) -> Effort:
        """For a later call of `fit`, from the constants of an earlier one."""
        return replace(self.effort, draws=0, exacting=False, keep_branch=True)

    @cached_property
    def searching(self) -> Effort:
        return replace(self.refining, draws=min(self.effort.draws, 1))

    def model_of(self, case: Case) -> Model:
        """The model for this group alone."""
        fixed = self.model.fixed.items()
        own = {name: values[case.index] for name, values in fixed if isinstance(values, np.ndarray)}
        return self.model.fixing(own) if own else self.model

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (self.model, self.scorer, self.effort, self.ignored, self.rough_steps, self.has_loss)


def not_finite(model: Model, effort: Effort) -> str:
    if isinstance(model.form, System):
        return "the solution runs away or is not finite, from every start that was tried"
    negative = ", or predicts a count below zero" * model.noise.counts
    return "not finite on every row" + negative + ", or has a pole among them" * effort.forbid_poles
