"""`wheeler.fit`: one known form."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wheeler.api.objective import build_scorer, evaluator_on
from wheeler.api.options import Names, checked_seed, job_count, on_inputs, read_formula
from wheeler.api.results import FitResult
from wheeler.data import Source, read_table, select
from wheeler.data.roles import choose_roles
from wheeler.errors import InputError, suggestion
from wheeler.evaluation.evaluator import CANNOT_SHARE
from wheeler.fitting.effort import THOROUGH
from wheeler.forms import Array, Form
from wheeler.models.model import Bounds, Model
from wheeler.models.requirement import Requirement

_HELD = "Shared constants take their joint least-squares values, and the scorer fits the others."


def fit(
    data: Source,
    form: str,
    *,
    target: str | None = None,
    inputs: Names | None = None,
    group_by: Names | None = None,
    sigma: str | None = None,
    sheet: str | None = None,
    shared: Names | None = None,
    start: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    require: str | Sequence[str] = (),
    scorer: Any = None,
    optimizer: Any = None,
    seed: int = 0,
    jobs: int | None = None,
    **points: Callable[..., Any],
) -> FitResult:
    """Fit a formula to every group, each with constants of its own. No starting values are needed.

    Args:
        data: A path, several paths (a group each) or a DataFrame.
        form: A formula such as "a*s/(b + s)". Names of columns are inputs, and other names are constants.
        shared: Constants that take one value in all groups.
        start: Values to start from, by constant. They are tried first, beside the usual draws.
        bounds: (low, high) by constant, with None for no limit.
        require: Inequalities between constants that must hold in every group, such as "ka > ke".
        scorer: A built-in's name, or your own file, module or object.
        optimizer: "auto", "lm", "bfgs", "nelder-mead", "differential-evolution", "adam" or a function.
        points: Plug-ins as plain functions: partition, bind, score, metric, constrain, optimize.
    """
    table = read_table(data, sheet=sheet)
    parsed, used = read_formula(form, table.symbols, shared)
    # The formula has no say in the default, or a constant named like the last column would shift the target.
    target = choose_roles(table, target, () if inputs is None else inputs, group_by, sigma, True).target
    on_inputs(parsed, used, used, (), target)
    dataset = select(
        table, target=target, inputs=used if inputs is None else inputs, group_by=group_by, sigma=sigma
    )
    parsed = on_inputs(parsed, used, dataset.inputs, dataset.symbols, dataset.target)
    evaluator = evaluator_on(dataset, build_scorer(scorer, optimizer, **points))
    parsed = evaluator.adapt(parsed)
    if parsed.shared and evaluator.proxy is None:
        raise InputError(f"--shared cannot be used with this scorer: {CANNOT_SHARE}.")

    limits = _limits(parsed, bounds or {})
    fixed = {name: low for name, (low, high) in limits.items() if low == high}
    ranges = {name: span for name, span in limits.items() if name not in fixed}
    required = tuple(
        Requirement.read(text, parsed) for text in ([require] if isinstance(require, str) else require)
    )
    model = Model(parsed, evaluator.scorer.noise, fixed, ranges, required)
    effort = replace(THOROUGH, keep_branch=bool(start), seed=checked_seed(seed), jobs=job_count(jobs))
    starts = np.tile(_start(parsed, start, limits), (len(evaluator.dataset), 1)) if start else None
    submission = evaluator.evaluate_model(model, effort, starts, evaluator.scorer.unknown, strict=True)
    held = [_HELD] if parsed.shared and not evaluator.scorer.is_batched else []
    for note in (*held, *submission.notes):
        logging.getLogger("wheeler").warning(note)
    return FitResult(replace(submission, id=0), evaluator.dataset, evaluator, ranges)


def _check_name(form: Form, name: str, option: str) -> None:
    if name not in form.constants:
        raise InputError(
            f"{option} names {name!r}, which is no constant of {form}. {suggestion(name, form.constants)}"
        )


def _limits(form: Form, bounds: Mapping[str, tuple[float | None, float | None]]) -> Bounds:
    limits = {}
    for name, (low, high) in bounds.items():
        _check_name(form, name, "--bounds")
        limits[name] = low, high = (
            -math.inf if low is None else float(low),
            math.inf if high is None else float(high),
        )
        if not low <= high or low == math.inf or high == -math.inf:
            raise InputError(
                f"--bounds gives {name} the range {low:g} to {high:g}, which is empty. Write LOW:HIGH."
            )
    return limits


def _start(form: Form, start: Mapping[str, float], limits: Bounds) -> Array:
    for name, value in start.items():
        _check_name(form, name, "--start")
        low, high = limits.get(name, (-math.inf, math.inf))
        if not (math.isfinite(value) and low <= value <= high):
            raise InputError(
                f"--start gives {name} the value {value:g}. It must be finite, and within its bounds."
            )
    return np.array([start.get(name, np.nan) for name in form.constants])
