"""`wheeler.fit`: one known form."""

from dataclasses import replace
from typing import Any

import numpy as np

from wheeler.api.keywords import OF_FIT, file_names, listing_options, sort_keywords, updated
from wheeler.api.manifest import manifest_of, recorded
from wheeler.api.objective import build_scorer
from wheeler.api.options import names_in
from wheeler.api.quantities import NO_LIKELIHOOD, Request, refits
from wheeler.api.results import FitResult
from wheeler.api.spike_times import for_spikes, recording
from wheeler.api.study import Study
from wheeler.api.write_up import Place
from wheeler.data import Source
from wheeler.errors import InputError, suggestion
from wheeler.forms.system import Smooth
from wheeler.inference.learning import Unknown
from wheeler.models.model import Model, Role
from wheeler.runs.folder import Run, check_unused
from wheeler.runs.options import DataOptions, FitOptions, Options, QuantityOptions
from wheeler.runs.quantities import Difference


@listing_options(*OF_FIT, QuantityOptions)
def fit(
    data: Source,
    form: str,
    *,
    scorer: Any = None,
    optimizer: Any = None,
    spike_times: "Source | None" = None,
    out: Place | None = None,
    **keywords: Any,
) -> FitResult:
    """Fit a formula to every group, each with constants of its own. No starting values are needed.

    Each option of `wheeler fit` is a keyword, such as `group_by=` or `shared=`, and so is each plug-in point,
    such as `score=`. `start` gives a value by constant, and `bounds` (low, high), with None for no limit.

    Args:
        data: A path, several paths (a group each) or a DataFrame.
        form: A formula such as "a*s/(b + s)", in which names of columns are inputs and other names are
            constants; or the name of one of `wheeler.laws()`.
        scorer: A built-in's name, or your own file, module or object.
        optimizer: "auto", "lm", "bfgs", "nelder-mead", "differential-evolution", "adam" or a function.
        spike_times: A file or DataFrame with a row for each spike, in place of a target of 0 and 1.
        out: A folder in which to keep the fit as a run, for `predict`, `best` and `report`.
    """
    given, points = sort_keywords(keywords, (*OF_FIT, QuantityOptions), "out")
    roles, asked = updated(DataOptions(), given), updated(QuantityOptions(), given)
    files = file_names(data)
    if spike_times is not None:
        (data, roles), scorer = recording(data, spike_times, roles), for_spikes(scorer, points)
    if out is not None:
        check_unused(out, "Choose another --out.")
    study = Study.of(
        data, [str(form)], roles, updated(FitOptions(), given), build_scorer(scorer, optimizer, **points)
    )
    [model], evaluator = study.models, study.evaluator
    assert isinstance(model.form, Smooth)
    request = Request.of(asked, model.form, evaluator.dataset)
    _check_tests(request, model, len(evaluator.dataset))

    result = study.fit(model, evaluator.scorer.unknown)
    if asked.is_asking and not result.fitted.failed.all():
        fitted = request.answered(result.curves[0], study.options.jobs)
        assert fitted.quantities
        differences = {name: _difference(name, request, study, result) for name in names_in(asked.test)}
        result = replace(
            result, submission=replace(fitted, quantities=replace(fitted.quantities, differences=differences))
        )
    if out is not None and not result.fitted.failed.all():
        options = Options(files=files, data=roles, fit=study.options_of(model), quantities=asked)
        manifest = manifest_of(evaluator, (), recorded(options, evaluator, optimizer, False, None))
        Run.create(out, evaluator.dataset, manifest).log.append(result.fitted)
    return result


def _check_tests(request: Request, model: Model, groups: int) -> None:
    known = [*model.form.constants, *request.graphs]
    for name in names_in(request.options.test):
        if name not in known:
            raise InputError(
                f"--test names {name!r}, which is no constant of {model.form}. {suggestion(name, known)}"
            )
        if groups < 2:
            raise InputError("--test compares groups, and the data has one. Name the groups with --group-by.")
        constants = request.graphs[name].constants if name in request.graphs else [name]
        if all(model.role(each) in (Role.SHARED, Role.FIXED) for each in constants):
            raise InputError(
                f"--test cannot compare {name} between groups while it is shared or fixed. Free it."
            )
        if model.population and name in request.graphs:
            raise InputError(
                f"In a population, --test takes constants, and {name} is derived. "
                f"Write the form with {name} as a constant."
            )


def _difference(name: str, request: Request, study: Study, result: FitResult) -> Difference:
    from wheeler.inference.differences import difference, spread_test  # It loads SciPy.

    [model], [curves] = study.models, result.curves
    if not curves.has_bands:
        raise InputError(f"--test cannot be used: {NO_LIKELIHOOD}.")
    if model.population:
        model, form = replace(model, noise=curves.model.noise, covariates=()), curves.form
        if model.having(Role.DRAWN).sum() == 1:
            raise InputError(
                f"--test needs a population with another constant than {name} that is not shared."
            )
        drawn = study.fit(model, Unknown.NOTHING) if study.models[0].covariates else result
        shared = study.fit(replace(model, form=replace(form, shared=(*form.shared, name))), Unknown.NOTHING)
        return spread_test(drawn.fitted, shared.fitted)
    quantity = request.quantity(curves, name)
    if np.isfinite(quantity.values).sum() < 2:
        raise InputError(f"--test compares groups, and {name} has a value in fewer than two. Leave it out.")
    one_level = Unknown.LEVELS not in study.evaluator.scorer.unknown
    return difference(quantity, request.options.level, refits(study.options.jobs), one_level=one_level)
