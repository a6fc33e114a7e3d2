"""From the scorer and optimizer options to an evaluator."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wheeler.data import Dataset
from wheeler.errors import InputError, suggestion
from wheeler.evaluation.evaluator import Evaluator
from wheeler.evaluation.faults import Misdefined, describe, plug_ins_running
from wheeler.evaluation.fingerprint import digest, fingerprint
from wheeler.evaluation.modules import ScorerFile, points_of
from wheeler.evaluation.scorer import POINTS, Scorer
from wheeler.evaluation.scorers import SCORERS
from wheeler.evaluation.scores import minus_metric
from wheeler.fitting.optimizers import NEEDS_SQUARES, optimizer_name
from wheeler.models.noise import EVEN
from wheeler.runs.folder import Run

Point = Callable[..., Any] | None


def build_evaluator(data: Dataset, scorer: Any = None, optimizer: Any = None, **points: Point) -> Evaluator:
    """The evaluator's dataset is the given one, regrouped if the scorer has a `partition`.

    The plug-ins are tried on a few simple forms, so that a bug in one shows at once.
    """
    evaluator = evaluator_on(data, build_scorer(scorer, optimizer, **points))
    evaluator.check()
    return evaluator


def evaluator_for(run: Run, scorer: Any = None, optimizer: Any = None, **points: Point) -> Evaluator:
    """The objective of an existing run, on all the groups of its table."""
    built = build_scorer(*recalled(run, scorer, optimizer), **points)
    run.check_scorer(built.fingerprint)
    return Evaluator(run.dataset, built)


def recalled(run: Run, scorer: Any = None, optimizer: Any = None) -> tuple[Any, Any]:
    """The scorer and optimizer options, with the run's own for those left out.

    Only built-in ones are recalled: a run folder must not be able to have code loaded.
    """
    stored = run.manifest.options.scorer
    if scorer is None and (base := stored.name.partition(" with ")[0]) in SCORERS:
        scorer = base
    return scorer, stored.optimizer if optimizer is None else optimizer


def evaluator_on(dataset: Dataset, scorer: Scorer) -> Evaluator:
    """Applies the scorer's `partition`."""
    _check_size(dataset)
    if dataset.censored is not None and (scorer.noise.counts or not scorer.is_batched):
        raise InputError(
            f"{dataset.target!r} has censored cells, such as <0.5. They need the scorer default, even, mse, "
            "relative, robust or chi2, with its own optimizer. To leave them out, name them with --missing."
        )
    if scorer.partition:
        try:
            with plug_ins_running():
                dataset = dataset.regroup(scorer.partition(dataset.whole()))
        except (Exception, SystemExit) as error:
            fault = Misdefined(scorer.partition, str(error)) if isinstance(error, InputError) else error
            raise InputError(f"{describe(fault.with_traceback(error.__traceback__))}.") from None
    if scorer.check:
        scorer.check(dataset)
    return Evaluator(dataset, scorer)


def build_scorer(scorer: Any = None, optimizer: Any = None, **points: Point) -> Scorer:
    """`points` take the place of the scorer's own, and so does `optimizer`."""
    for name in points:
        if name not in POINTS:
            raise InputError(f"There is no option or plug-in point {name!r}. {suggestion(name, POINTS)}")
    given = {name: function for name, function in points.items() if function is not None}
    if optimizer is not None and "optimize" in given:
        raise InputError("Give optimizer or optimize, not both.")
    if optimizer is not None and not isinstance(optimizer, str):
        given["optimize"] = optimizer
    if inspect.isroutine(scorer):
        scorer, given = None, {scorer.__name__ if scorer.__name__ in POINTS else "score": scorer} | given

    built = _load(scorer)
    if given:
        name, mark = f"{built.name} with {', '.join(sorted(given))}", fingerprint(sorted(given.items()))
        built = replace(_with(built, given), name=name, fingerprint=digest(built.fingerprint + mark))
    if isinstance(optimizer, str):
        built = replace(built, optimize=optimizer_name(optimizer))
    if built.metric and built.optimize == "lm":
        raise InputError(NEEDS_SQUARES)
    return built


def _load(scorer: Any) -> Scorer:
    if scorer is None or isinstance(scorer, Scorer):
        return scorer or Scorer()
    if isinstance(scorer, str | os.PathLike):
        text = os.fspath(scorer)
        if built_in := SCORERS.get(text.lower().replace("_", "-")):
            return built_in
        is_file = text.endswith(".py") or Path(text).name != text
        source = ScorerFile.read(Path(text).expanduser()) if is_file else ScorerFile.find(text)
        if source is None:
            hint = suggestion(text, SCORERS)
            raise InputError(f"{text!r} is no built-in scorer, .py file or module. {hint}")
        return _with(Scorer(Path(text).name if is_file else text, digest(source.text)), source.points())
    if inspect.ismodule(scorer) and str(getattr(scorer, "__file__", "")).endswith(".py"):
        text = ScorerFile.read(Path(str(scorer.__file__))).text
        _ship_by_value(scorer)
        return _with(Scorer(scorer.__name__, digest(text)), points_of(scorer, scorer.__name__, text))
    title = getattr(scorer, "__name__", type(scorer).__name__)
    points = points_of(scorer, title)
    return _with(Scorer(title, fingerprint(points)), points)


def _ship_by_value(module: Any) -> None:
    """The module is used as it stands in memory, so its functions travel in place of its source."""
    import cloudpickle

    if sys.modules.get(module.__name__) is module:
        cloudpickle.register_pickle_by_value(module)


def _with(scorer: Scorer, points: Mapping[str, Any]) -> Scorer:
    for name, function in points.items():
        _check_signature(name, function)
    if "metric" in points:
        scorer = replace(scorer, score=minus_metric)
    if "metric" in points or "score" in points:
        scorer = replace(scorer, likelihood="unknown", noise=EVEN)
    return replace(scorer, **points)


def _check_signature(name: str, function: Any) -> None:
    shape = f"{name}({', '.join(POINTS[name])})"
    if not callable(function):
        raise InputError(f"{name} must be a function, {shape}, and is of type {type(function).__name__}.")
    try:
        inspect.signature(function).bind(*POINTS[name])
    except TypeError:
        raise InputError(f"{describe(Misdefined(function, f'it must be defined as {shape}'))}.") from None
    except ValueError:
        pass  # A compiled function may have no signature.


def _check_size(dataset: Dataset) -> None:
    """Losses are sums of squares, which must neither overflow nor vanish."""
    with np.errstate(all="ignore"):
        size = np.abs(dataset.y if dataset.sigma is None else dataset.y / dataset.sigma).max()
    if size >= 1e140 or 0 < size <= 1e-140:  # NaN passes: rows to predict need no target.
        raise InputError(
            f"{dataset.target!r} is of size {size:.0e}, too far from 1 to square. Use other units."
        )
