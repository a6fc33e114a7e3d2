"""Scores one form on every group."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from wheeler.data import Dataset, Group
from wheeler.errors import InputError
from wheeler.evaluation.binding import regression
from wheeler.evaluation.job import Case, Job, not_finite
from wheeler.evaluation.objective import ON_THE_ENGINE
from wheeler.evaluation.scorer import Scorer
from wheeler.evaluation.squares import AT_ONCE
from wheeler.evaluation.stand_in import StandIn
from wheeler.evaluation.tally import Tally
from wheeler.evaluation.trial import Outcome, plug_ins_running, score_group, score_groups
from wheeler.fitting.engine import Fits, Strategy, fit_groups
from wheeler.fitting.rows import Rows
from wheeler.fitting.shared import fit_shared
from wheeler.fitting.single import solutions_of
from wheeler.forms import AnyForm, Array, Form, constant_names
from wheeler.forms.graph import add, constant, multiply, variable
from wheeler.runs.submission import Submission

CANNOT_SHARE = "shared constants need an expression, and a bind() that gives least squares a guide"


class Evaluator:
    def __init__(self, dataset: Dataset, scorer: Scorer):
        self.dataset = dataset
        self.scorer = scorer

    @cached_property
    def rows(self) -> Rows:
        data = self.dataset
        return Rows.pack(data.X, data.y, data.offsets, None if data.sigma is None else data.sigma**-2.0)

    @cached_property
    def is_fast(self) -> bool:
        """Whether the engine does all the work, with no Python for each group."""
        scorer = self.scorer
        is_plain = scorer.bind is regression and scorer.metric is None and scorer.constrain is None
        return is_plain and scorer.optimize in ON_THE_ENGINE and any(scorer.score is own for own in AT_ONCE)

    @property
    def can_thin(self) -> bool:
        """Whether some of a group's rows can speak for them all. Those of a trace cannot."""
        return self.scorer.bind is regression

    @property
    def screen_rows(self) -> Rows | None:
        """A least-squares problem that stands in for the objective, or None if none can."""
        if self.is_fast:
            return self.rows
        return self._stand_in.rows if self._stand_in.is_telling else None

    def adapt(self, form: Any) -> Any:
        """The form as it is scored and logged. A scorer may add constants, such as a gain and an offset."""
        return self.scorer.adapt(form, self.dataset.table.symbols.values()) if self.scorer.adapt else form

    def on(self, dataset: Dataset) -> "Evaluator":
        """The same objective on other rows."""
        return Evaluator(dataset, self.scorer)

    def evaluate(
        self, form: AnyForm, strategy: Strategy, starts: Array | None = None, *, strict: bool = False
    ) -> Submission:
        """If `strict`, a plug-in that raises on every group has a bug, and an InputError shows it."""
        if self.is_fast and isinstance(form, Form):
            fits = _solve(form, self.rows, strategy, starts)
            scores = AT_ONCE[self.scorer.score](fits.loss, self.rows, len(form.constants) - len(form.shared))
            tally = Tally.of_batch(fits, scores, self.rows.sizes, not_finite(strategy))
        else:
            if form.shared and not (isinstance(form, Form) and self._stand_in.is_telling):
                outcomes = [Outcome(failure=CANNOT_SHARE)] * len(self.dataset)
            else:
                outcomes = score_groups(*self._prepare(form, strategy, starts))
            if strict and all(outcome.raised for outcome in outcomes):
                raise _bug(outcomes[0])
            tally = Tally.of_outcomes(outcomes, len(form.constants), self._stand_in.observations)
        return tally.submission(form, self.dataset.labels, self.rows, self.scorer.likelihood, strategy)

    def check(self) -> None:
        """Try the plug-ins on a few simple forms, and show the error if they raise and never give a score."""
        if self.is_fast:
            return
        raised = []
        for size in (2, 1, 3, 4):  # A scorer may expect so many constants.
            job, cases = self._prepare(self._polynomial(size), Strategy(0.1), None)
            for case in cases:
                with plug_ins_running():
                    outcome = score_group(job, case)
                if outcome.raised:
                    raised.append(outcome)
                elif outcome.solution or outcome.failure is None:
                    return
        if raised:
            raise _bug(raised[0])

    def pooled_score(self, form: Form, strategy: Strategy) -> float:
        """The groups' mean score when all must share one theta. NaN if that has no meaning."""
        data, form = self.dataset, replace(form, shared=())
        if self.is_fast:
            theta = fit_groups(form, self.rows.pooled(), strategy).theta[0]
            residuals = (form.predict(data.X, theta) - data.y) / (1.0 if data.sigma is None else data.sigma)
            loss = np.add.reduceat(residuals**2, data.offsets[:-1])
            return float(AT_ONCE[self.scorer.score](loss, self.rows, 0).mean())
        if not self.can_thin:
            return np.nan  # Traces joined end to end are no trace.
        free = replace(self.scorer, constrain=None)
        [theta] = Evaluator(data.regroup([data.whole()]), free).evaluate(form, strategy).theta
        if np.isnan(theta).any():
            return np.nan
        held = {name: (value, value) for name, value in zip(form.constants, theta, strict=True)}
        strategy = replace(strategy, bounds=held, thoroughness=0)
        return float(
            Evaluator(data, free).evaluate(form, strategy, np.tile(theta, (len(data), 1))).scores.mean()
        )

    @cached_property
    def _groups(self) -> list[Group]:
        return list(self.dataset)

    @cached_property
    def _stand_in(self) -> StandIn:
        return StandIn.of(self.scorer, self._groups, self._polynomial(2))

    def _polynomial(self, size: int) -> Form:
        symbols = self.dataset.symbols
        names = constant_names(self.dataset.table.symbols.values())
        x = [variable(name) for name in symbols[:1]]
        return Form(add(*(multiply(constant(next(names)), *x * degree) for degree in range(size))), symbols)

    def _prepare(self, form: AnyForm, strategy: Strategy, starts: Array | None) -> tuple[Job, list[Case]]:
        """Answer every group's opening call of `fit` in one batch."""
        stand_in, nothing = self._stand_in, [None] * len(self.dataset)
        answers: Sequence[Any] = nothing
        if isinstance(form, Form):
            fits = _solve(form, stand_in.rows, strategy, starts)
            answers = solutions_of(fits)
            if form.shared and np.isfinite(fits.loss).any():
                theta = dict(zip(form.constants, fits.theta[np.isfinite(fits.loss)][0], strict=True))
                held = {name: (theta[name], theta[name]) for name in form.shared}
                strategy = replace(strategy, bounds={**(strategy.bounds or {}), **held})
        given = nothing if starts is None else starts
        return Job(form, self.scorer, strategy), list(
            map(Case, self._groups, given, stand_in.openings, answers)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Evaluator, (self.dataset, self.scorer)


def _solve(form: Form, rows: Rows, strategy: Strategy, starts: Array | None) -> Fits:
    return (fit_shared if form.shared else fit_groups)(form, rows, strategy, starts)


def _bug(outcome: Outcome) -> InputError:
    return InputError(f"The scorer raised an error on every group. {outcome.failure}.")
