"""The `fit` that a scorer is handed."""

import math
import zlib
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from wheeler.data import Group
from wheeler.evaluation.binding import BoundForm, CallPlan, Fitted
from wheeler.evaluation.faults import GroupFailure, number_from
from wheeler.evaluation.job import Case, Job, Squares, not_finite
from wheeler.evaluation.minima import Minimum
from wheeler.evaluation.objective import Objective
from wheeler.fitting.context import Optimizer
from wheeler.fitting.engine import fit
from wheeler.fitting.fits import Fits
from wheeler.fitting.losses import PredictionLoss
from wheeler.fitting.optimizers import NEVER_MOVED, ON_THE_ENGINE, optimizer_name
from wheeler.fitting.reweighting import reweighted
from wheeler.forms import Array
from wheeler.models.noise import EVEN
from wheeler.models.sample import Sample

FELL_SHORT = "In some groups the optimizer stopped short of the least squares that --optimizer auto finds."


class Fitter:
    """Serves one group's calls of `fit`, on the engine where it can, and remembers the last."""

    def __init__(self, job: Job, case: Case, foreseen: Minimum | None = None):
        """`foreseen` is the answer to the first call, if that has been found along with other groups'."""
        self.job, self.case, self._foreseen = job, case, foreseen
        self.last: Fits | None = None
        self.was_plain = False  # Whether that fit was to all rows, with no loss or weights of the scorer's.
        self.luck = math.nan  # Of that fit, if it was by a loss of the scorer's.
        self.by_optimizer = False  # Whether any fit was not the engine's.
        self.notes: list[str] = []

    @cached_property
    def rng(self) -> np.random.Generator:
        """It depends on the label alone, and not on which process has the group."""
        return np.random.default_rng([self.job.effort.seed, zlib.crc32(self.case.group.label.encode())])

    def __call__(
        self,
        form: BoundForm,
        group: Group,
        *,
        weights: ArrayLike | None = None,
        loss: PredictionLoss | None = None,
        optimizer: str | Optimizer | None = None,
    ) -> Fitted:
        job, scorer = self.job, self.job.scorer
        if form is not job.bound:
            raise TypeError("fit() takes the form that score() was given, and then a group")
        if weights is not None and loss is not None:
            raise TypeError("fit() takes weights or a loss, not both: put the weights into the loss")
        plan = form.plan(group)
        if not len(group):
            raise GroupFailure("fit() was given no rows")
        optimize = optimizer_name(optimizer) if isinstance(optimizer, str) else optimizer or scorer.optimize
        foreseen = self._take_foreseen(group, loss) if weights is None and optimize == "auto" else None
        if loss is None and weights is None and (metric := scorer.metric):
            loss = lambda pred, _: number_from(metric, pred, plan.observed)  # noqa: E731

        squares = None if loss else Squares.of(group, weights, np.size(plan.observed))
        self.luck, predicted, self._foreseen = math.nan, None, None
        if squares is None:
            self.by_optimizer = True
            found, self.luck, predicted, _ = foreseen or self._under_loss(
                Objective(job, self.case, group, plan, loss, None), optimize
            )
        elif self.case.answer and scorer.is_row_by_row and optimize in ON_THE_ENGINE:
            found = self._on_the_engine(squares.counted(), self.case.answer)
        else:
            found = self._by_optimizer(squares, plan, optimize)
        if not math.isfinite(found.loss[0]):
            raise GroupFailure(not_finite(job.model, job.effort))
        self.last, theta = found, found.theta[0]
        self.was_plain = bool(
            squares and scorer.is_row_by_row and squares.equals(Squares.of(self.case.group))
        )
        used, noise = (squares.weights, job.model.noise) if squares else (None, EVEN)
        predicted = plan.predict(theta) if predicted is None else predicted
        return Fitted(theta.copy(), predicted, float(found.loss[0]), plan.observed, used, noise)

    def _take_foreseen(self, group: Group, loss: PredictionLoss | None) -> Minimum | None:
        """Unless the scorer asks for something else this time, as one that draws its rows by lot does."""
        if not (minimum := self._foreseen) or not self.case.first_call.has_rows_of(Squares(group, None)):
            return None
        if loss is None:
            return minimum
        least = number_from(loss, np.array(minimum.predicted), minimum.fit.theta[0].copy())
        return minimum if math.isclose(least, minimum.fit.loss[0]) else None

    def _under_loss(self, objective: Objective, optimize: str | Optimizer) -> Minimum:
        answer, steps = self.case.answer, self.job.rough_steps
        if steps is None or not answer:
            return objective.minimise(optimize, self.rng, self.notes)
        if not answer.found[0]:
            raise GroupFailure(not_finite(self.job.model, self.job.effort))
        return objective.minimise_roughly(steps)

    def _on_the_engine(self, squares: Squares, answer: Fits) -> Fits:
        job, first = self.job, self.case.first_call
        if squares.equals(first):
            return answer
        job.effort.check_time()
        # New weights move the minimum a little. Other rows may have theirs elsewhere.
        is_near = squares.has_rows_of(first) and math.isfinite(answer.loss[0])
        start = (self.last or answer) if is_near else answer
        sample = Sample.single(squares.group.X, squares.group.y, squares.weights)
        return fit(job.model_of(self.case), sample, job.refining if is_near else job.searching, start.theta)

    def _by_optimizer(self, squares: Squares, plan: CallPlan, optimize: str | Optimizer) -> Fits:
        job, case, noise = self.job, self.case, self.job.model.noise
        self.by_optimizer = True

        def solve(weights: Array | None, *_: object) -> Fits:
            objective = Objective(job, case, squares.group, plan, None, weights)
            return objective.minimise(optimize, self.rng, self.notes).fit

        if noise.is_even:
            found = solve(squares.weights)
        else:
            observed = np.ravel(plan.observed)
            X = squares.group.X if len(observed) == len(squares.group) else np.empty((len(observed), 0))
            sample = Sample.single(X, observed, squares.weights)
            found = reweighted(job.model, sample, solve, lambda theta: np.ravel(plan.predict(theta[0])))
        if case.answer and job.scorer.is_row_by_row and squares.equals(case.first_call):
            fell_short = found.loss[0] > 1.01 * case.answer.loss[0] + 1e-12 * case.group.y.var()
            if fell_short and NEVER_MOVED not in self.notes:
                self.notes.append(FELL_SHORT)
        return found
