"""A fit that the compiled engine cannot make: the `loss_fn` and `ctx` that an optimizer is handed."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wheeler.data import Group
from wheeler.evaluation.binding import CallPlan, regression
from wheeler.evaluation.faults import GroupFailure, Misdefined, number_from
from wheeler.evaluation.job import Case, Job, Squares
from wheeler.evaluation.minima import Minimum, roughly, row_losses, with_errors
from wheeler.evaluation.spikes import SpikeLoss, spike_train
from wheeler.fitting.context import Context, Optimizer
from wheeler.fitting.fits import Fits
from wheeler.fitting.geometry import central_differences, natural_axes, normal_equations
from wheeler.fitting.losses import BATCH_ROWS, PredictionLoss, RowLosses, is_usable
from wheeler.fitting.optimizers import (
    NEVER_MOVED,
    ON_THE_ENGINE,
    OPTIMIZERS,
    USES_EVOLUTION,
    is_smooth_minimum,
)
from wheeler.fitting.tangent import Tangent
from wheeler.forms import Array, Form
from wheeler.models.sample import Sample


class Objective:
    """One group's loss as a function of theta. A `loss` of None stands for least squares."""

    def __init__(
        self,
        job: Job,
        case: Case,
        group: Group,
        plan: CallPlan,
        loss: PredictionLoss | None,
        weights: Array | None,
    ):
        self.job, self.case, self.group, self.plan = job, case, group, plan
        self.loss, self.weights, self.model = loss, weights, job.model
        self.low, self.high = job.model.limits(np.array([case.index]))[0]
        self._is_limited = bool(job.model.bounds or job.model.fixed)
        self._is_formula = job.scorer.is_row_by_row and isinstance(job.model.form, Form)
        is_spike_train = isinstance(loss, SpikeLoss) and job.scorer.bind is spike_train
        self._is_compiled = is_spike_train and isinstance(job.model.form, Form)

    def __call__(self, theta: ArrayLike) -> float:
        """Infinite wherever a requirement is broken, or the predictions or the loss are not finite."""
        values = self._clipped(theta)
        if self._breaks(values):
            return math.inf
        if self.loss:
            return self._loss_at(self._predict(values), values)
        value = float(np.square(self.residuals(values)).sum())
        return value if math.isfinite(value) else math.inf

    def residuals(self, theta: Array) -> Array:
        pred, observed, weights = self._predict(theta), np.asarray(self.plan.observed), self.weights
        if np.shape(pred) != observed.shape:
            raise Misdefined(
                self.job.scorer.bind or regression,
                f"least squares cannot compare predictions of shape {np.shape(pred)} with observations of "
                f"shape {observed.shape}. Define metric(y_pred, y_true)",
            )
        misfit = (observed - pred).ravel()
        return misfit if weights is None else (np.sqrt(weights) * misfit)[weights > 0]

    def minimise(self, optimizer: str | Optimizer, rng: np.random.Generator, notes: list[str]) -> Minimum:
        theta, optimize = self.low, OPTIMIZERS[optimizer] if isinstance(optimizer, str) else optimizer
        if (self.low < self.high).any():
            ctx = self._context(rng, notes)
            start = ctx.start.copy()
            theta = self._clipped(_checked(optimize, optimize(self, ctx), len(start)))
            stayed = optimizer not in ON_THE_ENGINE and np.array_equal(theta, start)
            if stayed and not is_smooth_minimum(self, replace(ctx, start=start)):
                notes.append(NEVER_MOVED)
        if self._breaks(theta):
            raise GroupFailure("the optimizer found no constants that meet --require")
        if not np.isfinite(theta).all() or (least := self(theta)) == math.inf:
            raise GroupFailure("the optimizer found no constants with a finite loss")
        count = np.size(self.plan.observed) if self.weights is None else np.count_nonzero(self.weights)
        found = Fits.of(theta[None], np.array([least]), np.array([count]))
        if not self.loss:
            found.gram[0] = normal_equations(self.residuals, theta)
            return Minimum(found)
        if self.job.rough_steps is not None or not (tangent := self._tangent(theta)):
            return Minimum(found)
        return with_errors(tangent, found.loss, np.ones(1, bool), USES_EVOLUTION not in notes)[0]

    def minimise_roughly(self, steps: int) -> Minimum:
        [minimum] = roughly(self._by_row, [self.case], steps)
        if minimum.fit.loss[0] == math.inf:
            raise GroupFailure("the loss is not finite at the least-squares fit")
        return minimum

    @cached_property
    def _by_row(self) -> RowLosses:
        first, own = self.case.first_call, Squares(self.group, None)
        return row_losses(self.job, [self.case], [first if first.has_rows_of(own) else own], [self._loss_at])

    def _clipped(self, theta: ArrayLike) -> Array:
        values = np.asarray(theta, dtype=float)
        return np.minimum(np.maximum(values, self.low), self.high) if self._is_limited else values

    def _breaks(self, theta: Array) -> bool:
        return bool(self.model.require) and not self.model.holds(theta)

    def _predict(self, theta: Array) -> Any:
        self.job.effort.check_time()
        return self.plan.predict(theta)

    def _loss_at(self, pred: Any, theta: Array) -> float:
        assert self.loss
        if isinstance(pred, np.ndarray) and not is_usable(np.abs(pred).max(initial=0), self.job.ignored):
            return math.inf
        value = number_from(self.loss, pred, theta)
        return value if math.isfinite(value) else math.inf

    def _tangent(self, theta: Array) -> Tangent | None:
        """None unless there is a prediction for each observation, which changes smoothly."""
        if self.plan.piecewise_constant or not len(theta):
            return None
        if self._is_formula:
            return Tangent.at(self._by_row, theta[None])
        predicted, observed = self._predict(theta), self.plan.observed
        if not (isinstance(predicted, np.ndarray) and predicted.ndim == 1 and np.isfinite(predicted).all()):
            return None
        is_paired = predicted.size and predicted.shape == np.shape(observed)
        if not is_paired or np.asarray(observed).dtype.kind not in "iuf":
            return None
        try:
            jacobian = np.nan_to_num(central_differences(self._predict, theta).T, posinf=0, neginf=0)
        except ValueError:  # The number of predictions changed.
            return None
        sample = Sample.single(np.empty((len(predicted), 0)), np.asarray(observed, float))
        losses = replace(self._by_row, sample=sample)
        return Tangent(losses, theta[None], predicted, jacobian * (self.low < self.high))

    def _context(self, rng: np.random.Generator, notes: list[str]) -> Context:
        low, high, case, answer = self.low, self.high, self.case, self.case.answer
        known = answer.theta[0] if answer and answer.found[0] else None
        asked = np.ones(len(low)) if case.given is None else np.nan_to_num(case.given, nan=1.0)
        given = self._clipped(asked)
        if known is not None and self._breaks(given):
            given = known
        start, axes, is_by_row = given.copy(), None, bool(self.loss) and self._is_formula
        # An optimizer that was chosen in place of the engine gets no help from it.
        is_replacing = self.loss is None and self.job.scorer.is_row_by_row
        if answer and known is not None and not is_replacing:
            is_better = self(known) <= self(given)
            start = known.copy() if is_better else start
            is_trusted = is_better or case.given is not None  # Ones are a mere guess.
            if is_trusted and is_by_row and (tangent := self._tangent(start)):
                axes = tangent.axes[0][:, tangent.axes[0].any(axis=0)]
            elif is_trusted and self.plan.guide is not None:
                axes = natural_axes(answer.gram[0], start, answer.squares[0], low < high)
        return Context(
            group=self.group,
            form=self.job.bound,
            rng=rng,
            start=start,
            given=given,
            low=low,
            high=high,
            axes=axes,
            copies=self._copies if is_by_row else None,
            of_many=self._of_trains if self._is_compiled else self._of_many if is_by_row else None,
            lent=case.lent,
            residuals=None if self.loss else self._permitted_residuals,
            weights=self.weights,
            piecewise_constant=self.plan.piecewise_constant,
            hurried=self.job.effort.hurried,
            notes=notes,
        )

    def _copies(self, count: int) -> RowLosses:
        return self._by_row.take(np.zeros(count, np.int64))

    def _of_many(self, thetas: Array) -> Array:
        parts = np.array_split(thetas, min(len(thetas) * len(self.group) // BATCH_ROWS + 1, len(thetas)))
        return np.concatenate([self._copies(len(part)).at(part, np.ones(len(part), bool)) for part in parts])

    def _of_trains(self, thetas: Array) -> Array:
        assert isinstance(self.loss, SpikeLoss) and isinstance(self.model.form, Form)
        self.job.effort.check_time()
        losses = self.loss.of_many(self.model.form, thetas)
        return np.where(self.model.holds(thetas), losses, np.inf) if self.model.require else losses

    def _permitted_residuals(self, theta: Array) -> Array:
        return self.residuals(theta) + (math.inf if self._breaks(theta) else 0.0)


def _checked(optimize: Optimizer, found: Any, size: int) -> Array:
    theta = np.ravel(getattr(found, "x", found))  # SciPy's results hold it as x.
    if theta.dtype.kind not in "iuf":
        raise Misdefined.returning(optimize, found, "theta")
    if len(theta) != size:
        raise Misdefined(optimize, f"it gave {len(theta)} constants, and the form has {size}")
    return theta.astype(float)
