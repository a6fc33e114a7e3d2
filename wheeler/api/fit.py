"""`wheeler.fit`: one known form."""

from typing import Any

from wheeler.api.keywords import OF_FIT, listing_options, sort_keywords, updated
from wheeler.api.objective import build_scorer
from wheeler.api.results import FitResult
from wheeler.api.study import Study
from wheeler.data import Source
from wheeler.runs.options import DataOptions, FitOptions


@listing_options(*OF_FIT)
def fit(data: Source, form: str, *, scorer: Any = None, optimizer: Any = None, **keywords: Any) -> FitResult:
    """Fit a formula to every group, each with constants of its own. No starting values are needed.

    Each option of `wheeler fit` is a keyword, such as `group_by=` or `shared=`, and so is each plug-in point,
    such as `score=`. `start` gives a value by constant, and `bounds` (low, high), with None for no limit.

    Args:
        data: A path, several paths (a group each) or a DataFrame.
        form: A formula such as "a*s/(b + s)". Names of columns are inputs, and other names are constants.
        scorer: A built-in's name, or your own file, module or object.
        optimizer: "auto", "lm", "bfgs", "nelder-mead", "differential-evolution", "adam" or a function.
    """
    given, points = sort_keywords(keywords, OF_FIT)
    built = build_scorer(scorer, optimizer, **points)
    study = Study.of(data, [form], updated(DataOptions(), given), updated(FitOptions(), given), built)
    return study.fit(study.models[0], built.unknown)
