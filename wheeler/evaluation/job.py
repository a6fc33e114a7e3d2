"""What it takes to score one form on one group, in whichever process."""

import math
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wheeler.data import Group
from wheeler.evaluation.binding import BoundForm
from wheeler.evaluation.scorer import Scorer
from wheeler.fitting.engine import Strategy
from wheeler.fitting.single import Refiner, Solution
from wheeler.forms import AnyForm, Array, Form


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

    group: Group
    given: Array | None  # Starting values, with NaN for those not known.
    opening: Squares  # What the batched solve was asked.
    answer: Solution | None  # And what it found. None for a form that the engine cannot take.


@dataclass(frozen=True)
class Job:
    """What all groups have in common while one form is scored."""

    form: AnyForm
    scorer: Scorer
    strategy: Strategy

    @cached_property
    def bound(self) -> BoundForm:
        return BoundForm(self.form, self.scorer.bind)

    @cached_property
    def refiner(self) -> Refiner:
        assert isinstance(self.form, Form)
        return Refiner(self.form, self.strategy)

    @cached_property
    def limits(self) -> Array:
        bounds = self.strategy.bounds or {}
        return (
            np.array([bounds.get(name, (-np.inf, np.inf)) for name in self.form.constants]).reshape(-1, 2).T
        )

    def check_time(self) -> None:
        if time.time() > self.strategy.deadline:
            raise TimeoutError

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (self.form, self.scorer, self.strategy)


def not_finite(strategy: Strategy) -> str:
    return "not finite on every row" + ", or has a pole among them" * strategy.forbid_poles
