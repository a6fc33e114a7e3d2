"""The `fit` that a scorer is handed."""

import math
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from wheeler.data import Group
from wheeler.evaluation.binding import BoundForm, regression
from wheeler.evaluation.faults import GroupFailure, number_from
from wheeler.evaluation.job import Case, Job, Squares, not_finite
from wheeler.evaluation.objective import ON_THE_ENGINE, Objective, PredictionLoss
from wheeler.fitting.context import Optimizer
from wheeler.fitting.optimizers import (
    NEVER_MOVED,
    optimizer_named,
)
from wheeler.fitting.single import Solution
from wheeler.forms import Array

FELL_SHORT = "In some groups the optimizer stopped short of the least squares that --optimizer auto finds."


@dataclass(frozen=True, slots=True)
class Fitted:
    """What `fit` returns. Unless a loss or a metric was given, `loss` is the weighted sum of squares."""

    theta: Array
    pred: Any
    loss: float
    observed: Any
    weights: Array | None


class Fit(Protocol):
    def __call__(
        self,
        form: BoundForm,
        group: Group,
        *,
        weights: ArrayLike | None = None,
        loss: PredictionLoss | None = None,
        optimizer: str | Optimizer | None = None,
    ) -> Fitted: ...


class Fitter:
    """Serves one group's calls of `fit`, and remembers the last."""

    def __init__(self, job: Job, case: Case):
        self.job, self.case = job, case
        self.last: Solution | None = None
        self.observations = 0  # In the last fit.
        self.notes: list[str] = []

    @cached_property
    def rng(self) -> np.random.Generator:
        """It depends on the label alone, and not on which process has the group."""
        return np.random.default_rng([self.job.strategy.seed, zlib.crc32(self.case.group.label.encode())])

    def __call__(
        self,
        form: BoundForm,
        group: Group,
        *,
        weights: ArrayLike | None = None,
        loss: PredictionLoss | None = None,
        optimizer: str | Optimizer | None = None,
    ) -> Fitted:
        scorer = self.job.scorer
        if form is not self.job.bound:
            raise TypeError("fit() takes the form that score() was given, and then a group")
        if weights is not None and loss is not None:
            raise TypeError("fit() takes weights or a loss, not both: put the weights into the loss")
        plan = form.plan(group)
        if not len(group):
            raise GroupFailure("fit() was given no rows")
        optimize = optimizer_named(optimizer) if isinstance(optimizer, str) else optimizer or scorer.optimize
        if loss is None and weights is None and (metric := scorer.metric):
            loss = lambda pred, _: number_from(metric, pred, plan.observed)  # noqa: E731

        squares = None if loss else Squares.of(group, weights, np.size(plan.observed))
        if squares and self.case.answer and scorer.bind is regression and optimize in ON_THE_ENGINE:
            found = self._solve(squares.counted(), self.case.answer)
        else:
            objective = Objective(self.job, group, plan, loss, squares.weights if squares else None)
            found = objective.minimise(optimize, self.case, self.rng, self.notes)
            if (
                self.case.answer
                and squares
                and scorer.bind is regression
                and squares.equals(self.case.opening)
            ):
                self._compare(found, self.case.answer)
        if not math.isfinite(found.loss):
            raise GroupFailure(not_finite(self.job.strategy))
        used = squares.weights if squares else None
        self.last = found
        self.observations = int(np.size(plan.observed) if used is None else np.count_nonzero(used))
        return Fitted(found.theta.copy(), plan.predict(found.theta), found.loss, plan.observed, used)

    def _compare(self, found: Solution, answer: Solution) -> None:
        if (
            found.loss > 1.01 * answer.loss + 1e-12 * self.case.group.y.var()
            and NEVER_MOVED not in self.notes
        ):
            self.notes.append(FELL_SHORT)

    def _solve(self, squares: Squares, answer: Solution) -> Solution:
        if squares.equals(self.case.opening):
            return answer
        self.job.check_time()
        # New weights move the minimum a little. Other rows may have theirs elsewhere.
        is_near = squares.has_rows_of(self.case.opening) and math.isfinite(answer.loss)
        attempts = 0 if is_near else math.ceil(4 * self.job.strategy.thoroughness)
        start = (self.last or answer).theta if is_near else answer.theta
        return self.job.refiner.solve(squares.group.X, squares.group.y, squares.weights, start, attempts)
