"""What `fit` and `compare` have in common: data, a scorer, and known forms made into models."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from wheeler.api.courses import check_scorer, read_systems
from wheeler.api.equations import transform_of
from wheeler.api.named import Named, named
from wheeler.api.objective import evaluator_on
from wheeler.api.options import checked_seed, job_count, limits_in, names_in, on_inputs, read_formula
from wheeler.api.reading import dataset_of, read
from wheeler.api.results import FitResult
from wheeler.data import Source, Table
from wheeler.data.roles import choose_roles, split_names
from wheeler.errors import InputError, suggestion
from wheeler.evaluation.evaluator import CANNOT_SHARE, Evaluator
from wheeler.evaluation.scorer import Scorer
from wheeler.fitting.effort import THOROUGH, Effort
from wheeler.fitting.engine import fit
from wheeler.forms import Array, Form
from wheeler.forms.parser import sides_of
from wheeler.forms.system import Smooth, has_rates
from wheeler.forms.transform import Transform
from wheeler.inference.learning import Unknown
from wheeler.models.model import Model
from wheeler.models.requirement import Requirement
from wheeler.models.sample import ROUNDING
from wheeler.proposers.rates.placing import Placed
from wheeler.runs.options import DataOptions, FitOptions

log = logging.getLogger("wheeler")

_HELD = "Shared constants take their joint least-squares values, and the scorer fits the others."
_WORTH_THREADS = 16_384  # Rows.
_TRIAL_GROUPS = 12


@dataclass(frozen=True)
class Study:
    """One dataset under one scorer, with the models to be fitted to it. All have the same rows."""

    evaluator: Evaluator
    models: tuple[Model, ...]
    options: FitOptions
    laws: Mapping[str | None, str | None]  # By expression: the names of the forms that were given by name.
    reading: DataOptions

    @classmethod
    def of(
        cls, data: Source, formulas: Sequence[str], roles: DataOptions, options: FitOptions, scorer: Scorer
    ) -> "Study":
        """Read the data and the formulas. An option that names a constant applies to each form with it."""
        if roles.over is None and any(map(has_rates, formulas)):
            raise InputError("The form is a differential equation. Name the time with --over.")
        table, roles = read(data, roles, formulas, options.covariates)
        transforms: list[Transform | None] = [None] * len(formulas)
        covariates = tuple(map(table.find, split_names(table, options.covariates)))
        written: Sequence[tuple[Smooth, Named | Placed | None]]
        if roles.over is None:
            evaluator, written = _with_formulas(
                [sides_of(text)[1] for text in formulas], table, roles, covariates, scorer
            )
            transforms = [transform_of(text, table.symbols, evaluator.dataset.target) for text in formulas]
        else:
            check_scorer(scorer)
            dataset, written = read_systems(formulas, table, roles)
            evaluator = evaluator_on(dataset, scorer)
        forms = [form for form, _ in written]
        _check_names(forms, options)
        if options.shared and evaluator.proxy is None:
            raise InputError(f"--shared cannot be used with this scorer: {CANNOT_SHARE}.")
        drawn: dict[str, Any] = {
            "population": options.population or options.uncorrelated or bool(covariates),
            "is_correlated": not options.uncorrelated,
            "covariates": covariates,
        }
        models, laws = [], dict[str | None, str | None]()
        for form, (_, law), transform in zip(forms, written, transforms, strict=True):
            own = _with_limits_of(law, table.symbols, options) if law else options
            models.append(replace(_model(form, forms, own, scorer), transform=transform, **drawn))
            laws[form.expression] = law.law.name if law else None
        return cls(evaluator, tuple(models), options, laws, roles)

    @property
    def effort(self) -> Effort:
        seed, jobs = checked_seed(self.options.seed), self.options.jobs
        is_small = self.evaluator.scorer.is_batched and len(self.evaluator.dataset.y) < _WORTH_THREADS
        jobs = 1 if jobs is None and is_small else job_count(jobs)  # Counting cores would outlast the fit.
        return replace(THOROUGH, keep_branch=bool(self.options.start), seed=seed, jobs=jobs)

    def fit(self, model: Model, unknown: Unknown) -> FitResult:
        """Fit one of the models. `unknown` is what is to be learnt of the noise."""
        evaluator, start = self.evaluator, self.options.start
        starts = np.tile(_start(model, start), (len(evaluator.dataset), 1)) if start else None
        submission = evaluator.evaluate_model(model, self.effort, starts, unknown, strict=True)
        held = [_HELD] if model.form.shared and not evaluator.scorer.is_batched else []
        for note in (*held, *submission.notes):
            log.warning(note)
        submission = replace(submission, id=0, law=self.laws.get(model.form.expression))
        return FitResult(submission, evaluator.dataset, evaluator, model.bounds, model.require, self.reading)

    def options_of(self, model: Model) -> FitOptions:
        """The options as a run keeps them, with the bounds and requirements that a named law added."""
        require = tuple(each.text for each in model.require)
        return structs.replace(self.options, bounds=dict(model.bounds), require=require)


class _Written(NamedTuple):
    """A form as the user gave it, with the columns that it uses, and its law if it was given by name."""

    form: Form  # Over all the table's columns.
    used: Sequence[str]
    law: Named | None = None

    @classmethod
    def of(cls, law: Named, symbols: Mapping[str, str]) -> "_Written":
        return cls(law.form(symbols), law.columns, law)


def _with_formulas(
    formulas: Sequence[str], table: Table, roles: DataOptions, covariates: Sequence[str], scorer: Scorer
) -> tuple[Evaluator, list[tuple[Form, Named | None]]]:
    """An evaluator on the rows that the formulas need, and each formula's form and named law."""
    # Formulas have no say in the default, or a constant named like the last column would shift it.
    inputs = () if roles.inputs is None else roles.inputs
    target = choose_roles(table, roles.target, inputs, roles.group_by, roles.sigma, True).target
    if target in covariates:
        raise InputError(f"The target {target!r} cannot also be a covariate. Name another with --target.")
    written = _read(formulas, table, roles, target, covariates)
    for form, used, _ in written:
        on_inputs(form, used, used, (), target)
    if roles.inputs is None:
        inputs = tuple(column for column in table.symbols if any(column in each.used for each in written))
    dataset = dataset_of(table, structs.replace(roles, target=target, inputs=inputs))
    evaluator = evaluator_on(dataset, scorer)
    written = [_best_placed(each, evaluator) for each in written]
    return evaluator, [
        (evaluator.adapt(on_inputs(form, used, dataset.inputs, dataset.symbols, target)), law)
        for form, used, law in written
    ]


def _read(
    texts: Sequence[str], table: Table, roles: DataOptions, target: str, covariates: Sequence[str]
) -> list[_Written]:
    """A law takes its columns from --inputs, or else from the formulas beside it, or else from the table."""
    laws = [named(text, table.symbols) for text in texts]
    typed = {
        text: _Written(*read_formula(text, table.symbols))
        for text, law in zip(texts, laws, strict=True)
        if not law
    }
    inputs: Sequence[str] = list(dict.fromkeys(column for each in typed.values() for column in each.used))
    if any(law and not law.columns for law in laws) and (roles.inputs is not None or not inputs):
        found = choose_roles(table, target, roles.inputs, roles.group_by, roles.sigma, True).inputs.values()
        inputs = [column for column in found if roles.inputs is not None or column not in covariates]
    for law in filter(None, laws):
        law.announce(table.symbols)
    return [
        _Written.of(law.among(inputs, in_order=roles.inputs is not None), table.symbols)
        if law
        else typed[text]
        for text, law in zip(texts, laws, strict=True)
    ]


def _best_placed(written: _Written, evaluator: Evaluator) -> _Written:
    """Where nothing says which of a law's two inputs is which, take the order that fits better."""
    law, data = written.law, evaluator.dataset
    if not law or len(law.columns) == 1 or law.is_told:
        return written
    sample = evaluator.sample.take(evaluator.sample.representatives(_TRIAL_GROUPS))

    def misfit(each: _Written) -> float:
        loss = fit(Model(Form(each.form.graph, data.symbols)), sample, THOROUGH).loss
        return float(np.log(loss / sample.scale + ROUNDING).clip(max=1).sum())

    best = min(written, _Written.of(law._replace(columns=law.columns[::-1]), data.table.symbols), key=misfit)
    log.info(
        "In %s, x is %s and z is %s, which fits better (--inputs chooses the order).",
        law.law.name,
        *best.used,
    )
    return best


def _with_limits_of(law: Named | Placed, symbols: Mapping[str, str], options: FitOptions) -> FitOptions:
    """The options with the law's limits, which keep its constants' meanings. The user's come first."""
    positive, require = (
        (law.positive, law.require)
        if isinstance(law, Placed)
        else (law.positive(symbols), law.require(symbols))
    )
    bounds = dict.fromkeys(positive, (0.0, None)) | options.bounds
    return structs.replace(options, bounds=bounds, require=options.require or tuple(require))


def _check_names(forms: Sequence[Smooth], options: FitOptions) -> None:
    constants = [name for form in forms for name in form.constants]
    named = {"--shared": names_in(options.shared), "--start": options.start, "--bounds": options.bounds}
    for option, names in named.items():
        for name in names:
            if name not in constants:
                which = forms[0] if len(forms) == 1 else "any of the forms"
                raise InputError(
                    f"{option} names {name!r}, which is no constant of {which}. {suggestion(name, constants)}"
                )


def _model(form: Smooth, rivals: Sequence[Smooth], options: FitOptions, scorer: Scorer) -> Model:
    shared = tuple(name for name in form.constants if name in names_in(options.shared))
    limits = {name: span for name, span in limits_in(options.bounds).items() if name in form.constants}
    fixed = {name: low for name, (low, high) in limits.items() if low == high}
    ranges = {name: span for name, span in limits.items() if name not in fixed}
    required = tuple(each for text in options.inequalities for each in _requirement(text, form, rivals))
    return Model(replace(form, shared=shared), scorer.noise, fixed, ranges, required)


def _requirement(text: str, form: Smooth, rivals: Sequence[Smooth]) -> list[Requirement]:
    """The inequality for this form, or nothing if it is about another form's constants."""
    errors, read = [], {}
    for each in rivals:
        try:
            read[each] = [Requirement.read(text, each)]
        except InputError as error:
            errors.append(error)
    if not read:
        raise errors[0]
    return read.get(form, [])


def _start(model: Model, start: Mapping[str, float]) -> Array:
    values = np.array([start.get(name, np.nan) for name in model.form.constants])
    for name, low, high in zip(model.form.constants, *model.limits(np.arange(1))[0], strict=True):
        if name in start and not (math.isfinite(start[name]) and low <= start[name] <= high):
            raise InputError(
                f"--start gives {name} the value {start[name]:g}. It must be finite, and within its bounds."
            )
    return values
