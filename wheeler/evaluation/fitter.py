"""The `fit` that a scorer is handed."""

import math
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from wheeler.data import Group
from wheeler.evaluation.binding import BoundForm, CallPlan, regression
from wheeler.evaluation.faults import GroupFailure
from wheeler.evaluation.scorer import Scorer
from wheeler.fitting.context import Context, Optimizer
from wheeler.fitting.engine import Strategy
from wheeler.fitting.geometry import has_pole, natural_axes, normal_equations
from wheeler.fitting.optimizers import (
    NEVER_MOVED,
    auto,
    is_smooth_minimum,
    levenberg_marquardt,
    optimizer_named,
)
from wheeler.fitting.single import Refiner, Solution
from wheeler.forms import AnyForm, Array, Form

ON_THE_ENGINE = (auto, levenberg_marquardt)
PredictionLoss = Callable[[Any, Array], float]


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
            loss = lambda pred, _: metric(pred, plan.observed)  # noqa: E731

        squares = None if loss else Squares.of(group, weights, np.size(plan.observed))
        if squares and self.case.answer and scorer.bind is regression and optimize in ON_THE_ENGINE:
            found = self._solve(squares.counted(), self.case.answer)
        else:
            found = self._optimize(optimize, group, plan, loss, squares)
        if not math.isfinite(found.loss):
            raise GroupFailure(not_finite(self.job.strategy))
        used = squares.weights if squares else None
        self.last = found
        self.observations = int(np.size(plan.observed) if used is None else np.count_nonzero(used))
        return Fitted(found.theta.copy(), plan.predict(found.theta), found.loss, plan.observed, used)

    def _solve(self, squares: Squares, answer: Solution) -> Solution:
        if squares.equals(self.case.opening):
            return answer
        self.job.check_time()
        # New weights move the minimum a little. Other rows may have theirs elsewhere.
        is_near = squares.has_rows_of(self.case.opening) and math.isfinite(answer.loss)
        attempts = 0 if is_near else math.ceil(4 * self.job.strategy.thoroughness)
        start = (self.last or answer).theta if is_near else answer.theta
        return self.job.refiner.solve(squares.group.X, squares.group.y, squares.weights, start, attempts)

    def _optimize(
        self,
        optimize: Optimizer,
        group: Group,
        plan: CallPlan,
        loss: PredictionLoss | None,
        squares: Squares | None,
    ) -> Solution:
        job, (low, high) = self.job, self.job.limits
        residuals = _residuals(plan, squares.weights, job) if squares else None

        def loss_fn(theta: ArrayLike) -> float:
            job.check_time()
            values = np.minimum(np.maximum(_as_theta(theta, len(low)), low), high)
            if residuals:
                value = float(np.square(residuals(values)).sum())
            else:
                assert loss is not None
                pred = plan.predict(values)
                is_finite = not isinstance(pred, np.ndarray) or np.isfinite(pred).all()
                value = float(loss(pred, values)) if is_finite else math.inf
            return value if math.isfinite(value) else math.inf

        theta = low
        if (low < high).any():
            ctx = self._context(group, plan, squares, residuals, loss_fn)
            start = ctx.start.copy()
            theta = _as_theta(optimize(loss_fn, ctx), len(low)).clip(low, high)
            stayed = optimize not in ON_THE_ENGINE and np.array_equal(theta, start)
            if stayed and not is_smooth_minimum(loss_fn, replace(ctx, start=start)):
                self.notes.append(NEVER_MOVED)
        if not np.isfinite(theta).all() or (least := loss_fn(theta)) == math.inf:
            raise GroupFailure("the optimizer found no constants with a finite loss")
        pole = isinstance(job.form, Form) and has_pole(job.form, group.X, theta)
        if pole and job.strategy.forbid_poles:
            raise GroupFailure("has a pole among the rows")
        return Solution(theta, least, normal_equations(residuals, theta) if residuals else None, pole=pole)

    def _context(
        self,
        group: Group,
        plan: CallPlan,
        squares: Squares | None,
        residuals: Callable[[Array], Array] | None,
        loss_fn: Callable[[Array], float],
    ) -> Context:
        (low, high), answer = self.job.limits, self.case.answer
        asked = np.full(len(low), np.nan) if self.case.given is None else self.case.given
        given = np.nan_to_num(asked, nan=1.0).clip(low, high)
        start, axes = given.copy(), None
        # An optimizer that was chosen in place of the engine gets no help from it.
        is_replacing = squares is not None and self.job.scorer.bind is regression
        if answer and answer.gram is not None and math.isfinite(answer.loss) and not is_replacing:
            if plan.guide is not None:
                axes = natural_axes(answer.gram, answer.theta, answer.loss, low < high)
            if loss_fn(answer.theta) <= loss_fn(given):
                start = answer.theta.copy()
            else:
                axes = None
        return Context(
            group=group,
            form=self.job.bound,
            rng=self.rng,
            start=start,
            given=given,
            low=low,
            high=high,
            axes=axes,
            residuals=residuals,
            weights=squares.weights if squares else None,
            piecewise_constant=plan.piecewise_constant,
            notes=self.notes,
        )


def _residuals(plan: CallPlan, weights: Array | None, job: Job) -> Callable[[Array], Array]:
    observed = np.asarray(plan.observed, dtype=float)

    def residuals(theta: Array) -> Array:
        job.check_time()
        pred = plan.predict(theta)
        if np.shape(pred) != observed.shape:
            raise ValueError(
                f"least squares cannot compare predictions of shape {np.shape(pred)} with observations of "
                f"shape {observed.shape}: define metric(y_pred, y_true)"
            )
        misfit = (observed - pred).ravel()
        return misfit if weights is None else (np.sqrt(weights) * misfit)[weights > 0]

    return residuals


def _as_theta(values: ArrayLike, size: int) -> Array:
    if values is None:
        raise TypeError("optimize() must return theta, and returned None")
    theta = np.asarray(getattr(values, "x", values), dtype=float).ravel()  # SciPy's results hold it as x.
    if len(theta) != size:
        raise ValueError(f"optimize() gave {len(theta)} constants, and the form has {size}")
    return theta
