"""`wheeler.best`, `wheeler.predict` and `wheeler.report`: a run's winner, from its folder alone."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wheeler.api.keywords import sort_keywords, updated
from wheeler.api.quantities import Request
from wheeler.api.results import Result
from wheeler.api.saved import SavedFit, SavedResult, SearchResult
from wheeler.api.write_up import Place
from wheeler.data import Source
from wheeler.errors import InputError
from wheeler.inference.policy import Policy
from wheeler.inference.winner import choose
from wheeler.runs.folder import Run
from wheeler.runs.options import QuantityOptions
from wheeler.runs.submission import Entry

if TYPE_CHECKING:
    import pandas as pd


def best(
    run: Place,
    *,
    failed_groups: str | None = None,
    select: str = "parsimony",
    top: int | None = None,
    derive: str | Sequence[str] | Mapping[str, str] | None = None,
    intervals: bool | None = None,
    level: float | None = None,
) -> SearchResult | SavedFit:
    """Choose among the forms that a run has logged.

    Args:
        failed_groups: "reject", "tolerate:N", "tolerate:N%", "penalize" or "penalize:SCORE". By default, the
            search's own. With neither, the winner may be contested.
        select: "parsimony" weighs fit against complexity; "score" takes the highest mean score.
        top: Also list so many of the best forms.
        derive, intervals, level: As in `fit`, for the winner.
    """
    if top is not None and top < 1:
        raise InputError(f"--top must be at least 1, not {top}.")
    opened = Run(run)
    if opened.manifest.options.fit:
        result: SearchResult | SavedFit = SavedFit.of(opened)
    else:
        result = judged(opened, opened.log.entries(), failed_groups, select, top)
    asked = {"derive": derive or None, "intervals": intervals or None, "level": level}
    if all(value is None for value in asked.values()):
        return result
    options = updated(opened.manifest.options.quantities, sort_keywords(asked, [QuantityOptions])[0])
    request = Request.of(options, result.curves[0].form, result.dataset)
    return result.with_quantities([request.answered(curves) for curves in result.curves])


def predict(
    run: Place | Result,
    data: "Source | None" = None,
    *,
    failed_groups: str | None = None,
    select: str = "parsimony",
    **options: Any,
) -> "pd.Series | pd.DataFrame":
    """Apply the law of a run's folder, or of a result. The options are those of `Result.predict`."""
    return _result_of(run, failed_groups, select).predict(data, **options)


def report(
    run: Place | Result,
    out: Place | None = None,
    *,
    figures: Place | None = None,
    failed_groups: str | None = None,
    select: str = "parsimony",
    **keywords: Any,
) -> Path:
    """Write the page for a run's folder, or for a result. See `Result.report`, and `best` for `derive`."""
    quantities = {name: keywords.pop(name) for name in ("derive", "intervals", "level") if name in keywords}
    return _result_of(run, failed_groups, select, **quantities).report(out, figures=figures, **keywords)


def judged(
    run: Run,
    entries: Sequence[Entry],
    failed_groups: str | None = None,
    select: str = "parsimony",
    top: int | None = None,
    *,
    is_brief: bool = False,
) -> SearchResult:
    """Choose the winner among these entries of the run's log."""
    text = failed_groups or run.manifest.options.search.failed_groups
    verdict = choose(entries, run.manifest.likelihood, Policy.parse(text) if text else None, select)
    return SearchResult(run, entries, verdict, top, is_brief)


def _result_of(run: Place | Result, failed_groups: str | None, select: str, **quantities: Any) -> Result:
    """A run's winner. A result keeps its own, unless these options choose anew."""
    if isinstance(run, SavedResult) and (failed_groups or select != "parsimony" or quantities):
        run = run.run.path
    if not isinstance(run, Result):
        return best(run, failed_groups=failed_groups, select=select, **quantities)
    if quantities:
        raise InputError(f"Give {' and '.join(quantities)} to wheeler.fit, and its report will show them.")
    return run
