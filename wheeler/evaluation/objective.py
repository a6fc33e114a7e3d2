"""A fit that the compiled engine cannot make: the `loss_fn` and `ctx` that an optimizer is handed."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wheeler.data import Group
from wheeler.evaluation.binding import CallPlan, PredictionLoss, regression
from wheeler.evaluation.faults import GroupFailure, Misdefined, number_from
from wheeler.evaluation.job import Case, Job
from wheeler.fitting.context import Context, Optimizer
from wheeler.fitting.engine import fits_at
from wheeler.fitting.fits import Fits
from wheeler.fitting.geometry import natural_axes, normal_equations
from wheeler.fitting.optimizers import NEVER_MOVED, ON_THE_ENGINE, OPTIMIZERS, is_smooth_minimum
from wheeler.forms import Array, Form
from wheeler.models.sample import Sample


@dataclass(frozen=True)
class Objective:
    """One group's loss as a function of theta."""

    job: Job
    case: Case
    group: Group
    plan: CallPlan
    loss: PredictionLoss | None  # None stands for least squares.
    weights: Array | None

    @cached_property
    def limits(self) -> Array:
        return self.job.model.limits(np.array([self.case.index]))[0]

    def __call__(self, theta: ArrayLike) -> float:
        """Infinite wherever the predictions or the loss are not finite."""
        low, high = self.limits
        values = np.minimum(np.maximum(theta, low), high)
        if self.loss is None:
            value = float(np.square(self.residuals(values)).sum())
        else:
            pred = self._predict(values)
            is_finite = not isinstance(pred, np.ndarray) or np.isfinite(pred).all()
            value = number_from(self.loss, pred, values) if is_finite else math.inf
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

    def minimise(self, optimizer: str | Optimizer, rng: np.random.Generator, notes: list[str]) -> Fits:
        form, (low, high) = self.job.model.form, self.limits
        theta, optimize = low, OPTIMIZERS[optimizer] if isinstance(optimizer, str) else optimizer
        if (low < high).any():
            ctx = self._context(rng, notes)
            start = ctx.start.copy()
            theta = _checked(optimize, optimize(self, ctx), len(low)).clip(low, high)
            stayed = optimizer not in ON_THE_ENGINE and np.array_equal(theta, start)
            if stayed and not is_smooth_minimum(self, replace(ctx, start=start)):
                notes.append(NEVER_MOVED)
        if not np.isfinite(theta).all() or (least := self(theta)) == math.inf:
            raise GroupFailure("the optimizer found no constants with a finite loss")
        gram = None if self.loss else normal_equations(self.residuals, theta)[None]
        count = np.size(self.plan.observed) if self.weights is None else np.count_nonzero(self.weights)
        found = Fits.of(theta[None], np.array([least]), np.array([count]), gram)
        if isinstance(form, Form):
            found.pole[:] = fits_at(form, Sample.single(self.group.X, self.group.y), found.theta).pole
        if found.pole[0] and self.job.effort.forbid_poles:
            raise GroupFailure("has a pole among the rows")
        return found

    def _predict(self, theta: Array) -> Any:
        self.job.effort.check_time()
        return self.plan.predict(theta)

    def _context(self, rng: np.random.Generator, notes: list[str]) -> Context:
        (low, high), case, answer = self.limits, self.case, self.case.answer
        asked = np.full(len(low), np.nan) if case.given is None else case.given
        given = np.nan_to_num(asked, nan=1.0).clip(low, high)
        start, axes = given.copy(), None
        # An optimizer that was chosen in place of the engine gets no help from it.
        is_replacing = self.loss is None and self.job.scorer.is_row_by_row
        if answer and answer.found[0] and not is_replacing and self(answer.theta[0]) <= self(given):
            start = answer.theta[0].copy()
            if self.plan.guide is not None:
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
            residuals=None if self.loss else self.residuals,
            weights=self.weights,
            piecewise_constant=self.plan.piecewise_constant,
            hurried=self.job.effort.hurried,
            notes=notes,
        )


def _checked(optimize: Optimizer, found: Any, size: int) -> Array:
    theta = np.ravel(getattr(found, "x", found))  # SciPy's results hold it as x.
    if theta.dtype.kind not in "iuf":
        raise Misdefined.returning(optimize, found, "theta")
    if len(theta) != size:
        raise Misdefined(optimize, f"it gave {len(theta)} constants, and the form has {size}")
    return theta.astype(float)
