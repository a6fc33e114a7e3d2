"""`wheeler.predict`: a law applied to new rows."""

import os
from typing import TYPE_CHECKING, Any

from wheeler.api.best import best
from wheeler.api.results import Result, SearchResult
from wheeler.data import Source

if TYPE_CHECKING:
    import pandas as pd


def predict(
    run: str | os.PathLike[str] | Result,
    data: "Source | None" = None,
    *,
    failed_groups: str | None = None,
    select: str = "parsimony",
    **options: Any,
) -> "pd.Series | pd.DataFrame":
    """Apply the law of a run's folder, or of a result. The options are those of `Result.predict`."""
    return result_of(run, failed_groups, select).predict(data, **options)


def result_of(run: str | os.PathLike[str] | Result, failed_groups: str | None, select: str) -> Result:
    """A run's winner. A result keeps its own, unless these options choose anew."""
    if isinstance(run, SearchResult) and (failed_groups or select != "parsimony"):
        run = run.run.path
    return run if isinstance(run, Result) else best(run, failed_groups=failed_groups, select=select)


Predictor = Result.predictor
