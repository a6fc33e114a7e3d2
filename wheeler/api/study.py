"""What `fit` and `compare` have in common: data, a scorer, and known forms made into models."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec.structs import asdict

from wheeler.api.objective import evaluator_on
from wheeler.api.options import checked_seed, job_count, names_in, on_inputs, read_formula
from wheeler.api.results import FitResult
from wheeler.data import Source, read_table, select
from wheeler.data.roles import choose_roles, split_names
from wheeler.errors import InputError, suggestion
from wheeler.evaluation.evaluator import CANNOT_SHARE, Evaluator
from wheeler.evaluation.scorer import Scorer
from wheeler.fitting.effort import THOROUGH, Effort
from wheeler.forms import Array, Form
from wheeler.inference.learning import Unknown
from wheeler.models.model import Bounds, Model
from wheeler.models.requirement import Requirement
from wheeler.runs.options import DataOptions, FitOptions

_HELD = "Shared constants take their joint least-squares values, and the scorer fits the others."


@dataclass(frozen=True)
class Study:
    """One dataset under one scorer, with the models to be fitted to it. All have the same rows."""

    evaluator: Evaluator
    models: tuple[Model, ...]
    options: FitOptions

    @classmethod
    def of(
        cls, data: Source, formulas: Sequence[str], roles: DataOptions, options: FitOptions, scorer: Scorer
    ) -> "Study":
        """An option that names a constant applies to each form that has it."""
        table = read_table(data, sheet=roles.sheet)
        read = [read_formula(text, table.symbols) for text in formulas]
        covariates = tuple(map(table.find, split_names(table, options.covariates)))
        # Formulas have no say in the default, or a constant named like the last column would shift it.
        inputs = () if roles.inputs is None else roles.inputs
        target = choose_roles(table, roles.target, inputs, roles.group_by, roles.sigma, True).target
        if target in covariates:
            raise InputError(f"The target {target!r} cannot also be a covariate. Name another with --target.")
        for form, used in read:
            on_inputs(form, used, used, (), target)
        if roles.inputs is None:
            inputs = tuple(column for column in table.symbols if any(column in used for _, used in read))
        chosen: dict[str, Any] = asdict(roles) | {"target": target, "inputs": inputs}
        del chosen["sheet"]
        dataset = select(table, **chosen)
        evaluator = evaluator_on(dataset, scorer)
        forms = [
            evaluator.adapt(on_inputs(form, used, dataset.inputs, dataset.symbols, target))
            for form, used in read
        ]
        _check_names(forms, options)
        if options.shared and evaluator.proxy is None:
            raise InputError(f"--shared cannot be used with this scorer: {CANNOT_SHARE}.")
        drawn: dict[str, Any] = {
            "population": options.population or bool(covariates),
            "covariates": covariates,
        }
        models = tuple(replace(_model(form, forms, options, scorer), **drawn) for form in forms)
        return cls(evaluator, models, options)

    @property
    def effort(self) -> Effort:
        seed, jobs = checked_seed(self.options.seed), job_count(self.options.jobs)
        return replace(THOROUGH, keep_branch=bool(self.options.start), seed=seed, jobs=jobs)

    def fit(self, model: Model, unknown: Unknown) -> FitResult:
        """`unknown` is what is to be learnt of the noise."""
        evaluator, start = self.evaluator, self.options.start
        starts = np.tile(_start(model, start), (len(evaluator.dataset), 1)) if start else None
        submission = evaluator.evaluate_model(model, self.effort, starts, unknown, strict=True)
        held = [_HELD] if model.form.shared and not evaluator.scorer.is_batched else []
        for note in (*held, *submission.notes):
            logging.getLogger("wheeler").warning(note)
        return FitResult(replace(submission, id=0), evaluator.dataset, evaluator, model.bounds)


def _check_names(forms: Sequence[Form], options: FitOptions) -> None:
    constants = [name for form in forms for name in form.constants]
    named = {"--shared": names_in(options.shared), "--start": options.start, "--bounds": options.bounds}
    for option, names in named.items():
        for name in names:
            if name not in constants:
                which = forms[0] if len(forms) == 1 else "any of the forms"
                raise InputError(
                    f"{option} names {name!r}, which is no constant of {which}. {suggestion(name, constants)}"
                )


def _model(form: Form, rivals: Sequence[Form], options: FitOptions, scorer: Scorer) -> Model:
    shared = tuple(name for name in form.constants if name in names_in(options.shared))
    limits = {name: span for name, span in _limits(options.bounds).items() if name in form.constants}
    fixed = {name: low for name, (low, high) in limits.items() if low == high}
    ranges = {name: span for name, span in limits.items() if name not in fixed}
    texts = [options.require] if isinstance(options.require, str) else options.require
    required = tuple(each for text in texts for each in _requirement(text, form, rivals))
    return Model(replace(form, shared=shared), scorer.noise, fixed, ranges, required)


def _requirement(text: str, form: Form, rivals: Sequence[Form]) -> list[Requirement]:
    """Nothing, if the inequality is about another form's constants."""
    errors, read = [], {}
    for each in rivals:
        try:
            read[each] = [Requirement.read(text, each)]
        except InputError as error:
            errors.append(error)
    if not read:
        raise errors[0]
    return read.get(form, [])


def _limits(bounds: Mapping[str, tuple[float | None, float | None]]) -> Bounds:
    limits = {}
    for name, (low, high) in bounds.items():
        limits[name] = low, high = (
            -math.inf if low is None else float(low),
            math.inf if high is None else float(high),
        )
        if not low <= high or low == math.inf or high == -math.inf:
            raise InputError(
                f"--bounds gives {name} the range {low:g} to {high:g}, which is empty. Write LOW:HIGH."
            )
    return limits


def _start(model: Model, start: Mapping[str, float]) -> Array:
    values = np.array([start.get(name, np.nan) for name in model.form.constants])
    for name, low, high in zip(model.form.constants, *model.limits(np.arange(1))[0], strict=True):
        if name in start and not (math.isfinite(start[name]) and low <= start[name] <= high):
            raise InputError(
                f"--start gives {name} the value {start[name]:g}. It must be finite, and within its bounds."
            )
    return values
