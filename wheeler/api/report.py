"""`wheeler.report`: a result as one page, and its figures as files."""

from pathlib import Path

from wheeler.api.best import result_of
from wheeler.api.results import Place, Result


def report(
    run: Place | Result,
    out: Place | None = None,
    *,
    figures: Place | None = None,
    failed_groups: str | None = None,
    select: str = "parsimony",
) -> Path:
    """Write the page for a run's folder, or for a result. See `Result.report`."""
    return result_of(run, failed_groups, select).report(out, figures=figures)
