"""Scores one form on every group."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from wheeler.data import Dataset, Group
from wheeler.data.transformed import transformed
from wheeler.errors import InputError
from wheeler.evaluation import systems
from wheeler.evaluation.counts import with_counts
from wheeler.evaluation.faults import plug_ins_running
from wheeler.evaluation.job import Case, Job, not_finite
from wheeler.evaluation.per_group import Outcome, gathered, score_group, score_groups
from wheeler.evaluation.proxy import Proxy
from wheeler.evaluation.record import Scored, submission_of
from wheeler.evaluation.scorer import Scorer
from wheeler.evaluation.scores import LossScore
from wheeler.evaluation.shape import without_gain_and_offset
from wheeler.fitting.dynamics.flow import Flow
from wheeler.fitting.effort import TRIAL, Effort
from wheeler.fitting.fits import Fits
from wheeler.forms import AnyForm, Array, Form, constant_names, to_text
from wheeler.forms.graph import add, constant, multiply, variable
from wheeler.forms.system import Smooth, System
from wheeler.inference.charges import charges_of
from wheeler.inference.curves import Curves
from wheeler.inference.learning import Unknown, fit_and_learn
from wheeler.inference.whitening import share_not_drift
from wheeler.models.model import Model, Role
from wheeler.models.noise import Noise
from wheeler.models.sample import Indices, Sample
from wheeler.models.series import in_units
from wheeler.runs.submission import Submission

CANNOT_SHARE = "shared constants need an expression, and a bind() that gives least squares a guide"
_ALL_CENSORED = "every row is censored. Only --population can use such a group"
_OVERFLOWED = "a constant is too large or small to be a float. Count the input from its start, as in x - 2000"
_SEARCH_WIDE = Unknown.KIND | Unknown.FLOOR  # Learnt once for all of a search's forms, and not by each.


class Evaluator:
    """A dataset under a scorer. It turns forms into submissions, for `fit` and for a search alike."""

    rough_steps: int | None = None  # See `Rough`.

    def __init__(
        self, dataset: Dataset, scorer: Scorer, noise: Noise | None = None, population: bool = False
    ):
        self.dataset = dataset
        self.scorer = scorer
        self.noise = noise or scorer.noise  # That under which a search judges all its forms.
        self.population = population  # Whether it weighs them as populations.

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.dataset)

    @property
    def proxy(self) -> Sample | None:
        """The least-squares problem nearest to the objective, to screen forms on. None if none is near."""
        if self.sample.censored is not None:
            return replace(self.nearest.screened, censored=self.sample.censored).disregarding_limits
        if self.scorer.is_batched and self.scorer.noise.is_even:
            return self.sample
        return self.nearest.screened if self.nearest.is_near else None

    def adapt(self, form: Any) -> Any:
        """The form as it is scored and logged. A scorer may add constants, such as a gain and an offset."""
        return self.scorer.adapt(form, self.dataset.table.symbols.values()) if self.scorer.adapt else form

    def visible(self, form: AnyForm, starts: Array | None = None) -> tuple[AnyForm, Array | None]:
        """The form without a gain or an offset that the loss ignores, and starts for the same shapes."""
        if self.scorer.is_batched or not (self.nearest.ignored and isinstance(form, Form)):
            return form, starts
        if starts is None:
            starts = self.nearest.answer(Model(form), TRIAL, None).theta
        form, values = without_gain_and_offset(form, Model(form).named(starts), self.nearest.ignored)
        return form, np.array([values[name] for name in form.constants]).T if form.constants else None

    def take(self, groups: Indices) -> "Evaluator":
        return self.on(self.dataset.take(groups))

    def scores(self, form: Form, effort: Effort, starts: Array | None) -> Array:
        """Each group's score, and nothing else."""
        outcomes = score_groups(*self._prepare(Model(form, self.noise), effort, starts))
        return np.array([outcome.score for outcome in outcomes])

    def on(self, dataset: Dataset) -> "Evaluator":
        """The same objective on other rows."""
        return Evaluator(dataset, self.scorer, self.noise, self.population)

    @property
    def learns_noise(self) -> bool:
        """Whether a search has to find out what noise to judge its forms under."""
        return self.scorer.is_batched and bool(self.scorer.unknown & _SEARCH_WIDE)

    def under(self, noise: Noise | None) -> "Evaluator":
        """The same objective, once a search has learnt its noise."""
        if noise is None or noise == self.noise or not (self.learns_noise or noise.series):
            return self
        evaluator = Evaluator(self.dataset, self.scorer, noise, self.population)
        evaluator.sample = self.sample
        return evaluator

    def evaluate(
        self, form: AnyForm, effort: Effort, starts: Array | None = None, *, strict: bool = False
    ) -> Submission:
        """Fit and score one of a search's forms, under the noise that it judges them all by."""
        model = Model(form, self.noise)
        unknown = self.scorer.unknown & ~(_SEARCH_WIDE if self.learns_noise else Unknown.KIND)
        if self.population:
            fitted = self._as_population(model, effort, starts)
        else:
            fitted = self.evaluate_model(model, effort, starts, unknown, strict=strict)
            fitted = self._allowing_for_drift(fitted, model)
        model, sample = self._placed(model)
        if not isinstance(model.form, Smooth):
            return fitted
        rows = sample if self.scorer.is_batched else None
        return replace(fitted, charges=charges_of(model.form, fitted, rows, self.learns_noise))

    def evaluate_model(
        self,
        model: Model,
        effort: Effort,
        starts: Array | None = None,
        unknown: Unknown = Unknown.NOTHING,
        *,
        strict: bool = False,
    ) -> Submission:
        """Fit and score a model, learning what is `unknown` of its noise.

        If `strict`, a plug-in that raises on every group has a bug, and an InputError shows it.
        """
        if transform := model.transform:
            scaled = self.on(transformed(self.dataset, transform))
            fitted = scaled.evaluate_model(
                replace(model, transform=None), effort, starts, unknown, strict=strict
            )
            assert isinstance(model.form, Form)
            return replace(
                fitted, expression=to_text(transform.solved(model.form.graph)), transform=str(transform)
            )
        model, sample, starts = self.posed(model, effort, starts)
        fitted = self._evaluated(model, sample, effort, starts, unknown, strict)
        return systems.with_system(fitted, model.form, sample) if isinstance(model.form, System) else fitted

    def posed(self, model: Model, effort: Effort, starts: Array | None) -> tuple[Model, Sample, Array | None]:
        """As the engine takes them. A first fit shows how the noise of several measured columns compares."""
        if systems.lacks_levels(model.noise, self.scorer, self.sample):
            noise, starts = systems.balanced(*self._placed(model), effort, starts)
            model = replace(model, noise=noise)
        return *self._placed(model), starts

    def _placed(self, model: Model) -> tuple[Model, Sample]:
        """The model and the sample to fit it to. A system must be told of the courses and their units."""
        if not isinstance(model.form, System):
            return model, self.sample
        system, sample = in_units(replace(model.form, flow=Flow.of(self.dataset)), self.sample, model.noise)
        return replace(model, form=system), sample

    def _evaluated(
        self,
        model: Model,
        sample: Sample,
        effort: Effort,
        starts: Array | None,
        unknown: Unknown,
        strict: bool,
    ) -> Submission:
        if model.population:
            from wheeler.evaluation.population import evaluate_population

            return evaluate_population(model, self.dataset, sample, self.scorer, effort, starts, unknown)
        score, labels, learnt = self.scorer.score, self.dataset.labels, None
        if isinstance(score, LossScore) and isinstance(model.form, Smooth) and self.scorer.is_row_by_row:
            learnt = fit_and_learn(model, sample, effort, starts, unknown)
            model, fits = learnt.model, learnt.fits
        if learnt and isinstance(score, LossScore) and self.scorer.is_batched:
            scores = score.of_losses(fits.loss, sample, model.noise, int(model.having(Role.OWN).sum()))
            failures = dict.fromkeys(np.flatnonzero(~fits.found).tolist(), not_finite(model, effort))
            failures |= dict.fromkeys(np.flatnonzero(fits.overflowed).tolist(), _OVERFLOWED)
            failures |= dict.fromkeys(np.flatnonzero(sample.measured == 0).tolist(), _ALL_CENSORED)
            scored = Scored(fits, np.where(fits.found, scores, np.nan), failures, model.noise)
            rows = sample.sizes
        else:
            scored = self._group_by_group(model, effort, starts, learnt.fits if learnt else None, strict)
            rows = self.nearest.observations
        submission = submission_of(
            model, scored, sample, labels, rows, exacting=strict, is_final=not effort.hurried
        )
        return replace(submission, misses=True) if learnt and learnt.misses else submission

    def _group_by_group(
        self, model: Model, effort: Effort, starts: Array | None, fits: Fits | None, strict: bool
    ) -> Scored:
        nearest, is_formula = self.nearest, isinstance(model.form, Smooth)
        if model.having(Role.SHARED).any() and not (is_formula and nearest.is_near):
            outcomes = [Outcome(failure=CANNOT_SHARE)] * len(self.dataset)
        else:
            fits = nearest.answer(model, effort, starts) if is_formula and fits is None else fits
            outcomes = score_groups(*self._prepare(model, effort, starts, fits))
        if strict and all(outcome.raised for outcome in outcomes):
            raise _bug(outcomes[0])
        scored = gathered(outcomes, model, nearest.sample, effort)
        if nearest.traces:
            return with_counts(scored, model, nearest.traces, fits)
        return replace(
            scored, ignored=nearest.ignored, output="target" if self.scorer.is_row_by_row else "bound"
        )

    def extend(self, law: Curves, effort: Effort) -> Curves:
        """A fitted law on groups that are new to it. Its shared constants stay as they are."""
        if law.transform:
            new = self.on(transformed(self.dataset, law.transform)).extend(law.scaled, effort).fitted
            new = replace(new, expression=law.fitted.expression, transform=law.fitted.transform)
            return Curves(law.form, new, self.dataset, basis=law)
        fitted, names = law.fitted, law.form.constants
        identity: dict[str, Any] = {"id": fitted.id, "origin": fitted.origin, "law": fitted.law}
        if fitted.population:
            from wheeler.evaluation.population import new_members

            model, sample = self._placed(law.model)
            new = new_members(fitted.population, model, self.dataset, sample, self.scorer, effort)
            return Curves(law.form, replace(new, **identity), self.dataset, basis=law)
        typical = np.nanmedian(fitted.theta[~fitted.failed], axis=0)
        fixed = {name: typical[names.index(name)] for name in (*fitted.shared, *fitted.fixed)}
        model = Model(law.form, fitted.noise or self.scorer.noise, fixed, law.bounds, law.require)
        new = self.evaluate_model(model, effort, np.tile(typical, (len(self.dataset), 1)))
        new = self._allowing_for_drift(new, model) if self.noise.drift else new
        new = replace(new, **identity)
        curves = Curves(law.form, new, self.dataset, basis=law)
        if fitted.shared and new.noise and fitted.noise:
            return replace(curves, fitted=replace(new, errors=curves.uncertainty.errors))
        return curves

    def check(self) -> None:
        """Try the plug-ins on a few simple forms, and show the error if they raise and never give a score."""
        if self.scorer.is_batched:
            return
        raised = []
        for size in (2, 1, 3, 4):  # A scorer may expect so many constants.
            job, cases = self._prepare(Model(self.polynomial(size), self.scorer.noise), TRIAL, None)
            for case in cases:
                with plug_ins_running():
                    outcome = score_group(job, case)
                if outcome.raised:
                    raised.append(outcome)
                elif outcome.fit or outcome.failure is None:
                    return
        if raised:
            raise _bug(raised[0])

    def pooled_score(self, form: Form, effort: Effort) -> float:
        """The groups' mean score when all must share one theta. NaN if that has no meaning."""
        if self.population or not self.scorer.is_row_by_row:
            return np.nan  # Traces joined end to end are no trace.
        data, form, scorer = self.dataset, replace(form, shared=()), replace(self.scorer, constrain=None)
        pooled = Evaluator(data.regroup([data.whole()]), scorer, self.noise.but(drift=None))
        [theta] = pooled.evaluate(form, effort).theta
        if np.isnan(theta).any():
            return np.nan
        model = Model(form, self.noise, dict(zip(form.constants, theta, strict=True)))
        held = Evaluator(data, scorer).evaluate_model(
            model, replace(effort, draws=0), np.tile(theta, (len(data), 1))
        )
        return float(self._allowing_for_drift(held, model).scores.mean())

    def _as_population(self, model: Model, effort: Effort, starts: Array | None) -> Submission:
        from wheeler.evaluation import sparse

        if isinstance(model.form, Smooth) and model.form.constants:
            model, sample = self._placed(model)
            fitted = sparse.as_population(model, self.dataset, sample, self.scorer, effort, starts)
            return (
                systems.with_system(fitted, model.form, sample) if isinstance(model.form, System) else fitted
            )
        return sparse.without_population(self.evaluate_model(model, effort), self.sample)

    def _allowing_for_drift(self, fitted: Submission, model: Model) -> Submission:
        """The fit with scores and losses that give no credit for following the drift."""
        if not (model.noise.drift and isinstance(model.form, Smooth)):
            return fitted
        share = np.where(fitted.losses > 0, share_not_drift(*self._placed(model), fitted.theta), 1.0)
        return replace(fitted, scores=fitted.scores - np.log(share) / 2, losses=fitted.losses * share)

    @cached_property
    def _groups(self) -> list[Group]:
        return list(self.dataset)

    @cached_property
    def nearest(self) -> Proxy:
        """The least-squares problem nearest to a scorer that runs group by group."""
        return Proxy.of(self.scorer, self._groups, self.polynomial(2))

    def polynomial(self, size: int) -> Form:
        """A polynomial in the first input with so many constants, on which to try the plug-ins."""
        symbols = self.dataset.symbols
        names = constant_names(self.dataset.table.symbols.values())
        x = [variable(name) for name in symbols[:1]]
        return Form(add(*(multiply(constant(next(names)), *x * degree) for degree in range(size))), symbols)

    def _prepare(
        self, model: Model, effort: Effort, starts: Array | None, fits: Fits | None = None
    ) -> tuple[Job, list[Case]]:
        """Answer every group's first call of `fit` in one batch. That also settles the shared constants."""
        proxy = self.nearest
        if fits is None and isinstance(model.form, Smooth):
            fits = proxy.answer(model, effort, starts)
        if fits and fits.found.any():
            theta = model.named(fits.theta[fits.found][0])
            model = model.fixing({name: float(theta[name]) for name in model.form.shared})
        cases = [
            Case(at, group, None if starts is None else starts[at], first, fits and fits[at : at + 1])
            for at, (group, first) in enumerate(zip(self._groups, proxy.first_calls, strict=True))
        ]
        return Job(model, self.scorer, effort, proxy.ignored, self.rough_steps, proxy.has_loss), cases

    def __reduce__(self) -> tuple[Any, ...]:
        return Evaluator, (self.dataset, self.scorer, self.noise, self.population)


def _bug(outcome: Outcome) -> InputError:
    return InputError(f"The scorer raised an error on every group. {outcome.failure}.")
