"""`wheeler.predict`: a law applied to new rows."""

import os
from typing import TYPE_CHECKING, Any

from wheeler.api.best import result_of
from wheeler.api.results import Result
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
