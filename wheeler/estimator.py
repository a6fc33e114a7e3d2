"""Wheeler as a scikit-learn regressor."""

import tempfile
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from wheeler.api.fit import fit
from wheeler.api.objective import evaluator_for
from wheeler.api.results import FitResult
from wheeler.api.search import search
from wheeler.data.names import first_free
from wheeler.errors import InputError, suggestion
from wheeler.forms import Array

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.metrics import r2_score
    from sklearn.utils.validation import check_is_fitted, check_random_state, column_or_1d, validate_data
except ModuleNotFoundError as error:
    raise ImportError("WheelerRegressor needs scikit-learn: pip install 'wheeler-sr[sklearn]'") from error

_IN_X = "For cross-validation, put the labels in a column of X, and name it with group_by=."


@dataclass(repr=False, eq=False)
class WheelerRegressor(RegressorMixin, BaseEstimator):
    """One form for all groups, each with constants of its own.

    Args:
        form: A formula over X's columns, which are x0, x1, ... in an array. Without one, `fit` searches.
        group_by: The columns of X that hold the labels, by name or position. The labels then travel with
            their rows through any pipeline or cross-validation, as `groups` does not.
        shared: With `form`, the constants that take one value in all groups.
        max_forms, time: The search's budget. Without `time`, a `random_state` makes it repeatable.
        proposers, scorer, optimizer, failed_groups: As in `wheeler.search`.
        n_jobs: How many cores to use. None is one, and -1 is all.

    Attributes:
        expression_: The form.
        constants_: A DataFrame of each group's constants and errors.
        result_: The fit, for `.plot()`, `.to_latex()` and the rest.
    """

    form: str | None = None
    _: KW_ONLY
    group_by: str | int | Sequence[str | int] | None = None
    shared: Sequence[str] | None = None
    max_forms: int | None = 5_000
    time: float | None = None
    proposers: Sequence[str] | None = None
    scorer: Any = None
    optimizer: Any = None
    failed_groups: str = "reject"
    random_state: Any = 0
    n_jobs: int | None = None

    # With metadata routing on, these get `groups` without being asked.
    __metadata_request__fit = __metadata_request__predict = __metadata_request__score = {"groups": True}  # noqa: RUF012

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` has a label for each row. Without it, all rows are one group."""
        X, groups = self._apart(X, groups)
        inputs, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        self._grouped = groups is not None
        table = self._table(inputs, groups)
        table[target_name := first_free("y", "{}_{}", table)] = target.astype(float)
        state = self.random_state
        options = {
            "target": target_name,
            "inputs": list(table.columns[: self.n_features_in_]),
            "group_by": [table.columns[-2]] if self._grouped else None,
            "scorer": self.scorer,
            "optimizer": self.optimizer,
            "seed": state if isinstance(state, int) else int(check_random_state(state).randint(2**31 - 1)),
            "jobs": self.n_jobs or 1,
        }
        if self.form is None:
            self.result_ = self._search(table, options)
        else:
            self.result_ = fit(table, self.form, shared=self.shared, **options)
        self.expression_, self.constants_ = self.result_.expression, self.result_.constants
        return self

    def predict(self, X: ArrayLike, groups: ArrayLike | None = None) -> Array:
        """Each row's group must be one that `fit` saw."""
        check_is_fitted(self)
        X, groups = self._apart(X, groups)
        inputs = validate_data(self, X, dtype=np.float64, reset=False)
        if self._grouped != (groups is not None):
            raise InputError(f"Give groups to both fit and predict, or to neither. {_IN_X}")
        return self.result_.predict(self._table(inputs, groups)).to_numpy(copy=True)

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> float:
        """R², over all rows."""
        return float(r2_score(y, self.predict(X, groups), sample_weight=sample_weight))

    def _apart(self, X: Any, groups: ArrayLike | None) -> tuple[Any, ArrayLike | None]:
        """The inputs, and the labels."""
        if self.group_by is None:
            return X, groups
        frame = pd.DataFrame(X)
        keys = [self.group_by] if isinstance(self.group_by, str | int) else list(self.group_by)
        for key in keys:
            if key not in frame and key not in range(-frame.shape[1], frame.shape[1]):
                raise InputError(
                    f"X has no column {key!r} to group by. {suggestion(str(key), map(str, frame))}"
                )
        names = [key if key in frame else frame.columns[key] for key in keys]
        labels = frame[names].astype(str).agg(" / ".join, axis=1) if names[1:] else frame[names[0]]
        return frame.drop(columns=names), labels

    def _table(self, inputs: Array, groups: ArrayLike | None) -> pd.DataFrame:
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)])
        table = pd.DataFrame(inputs, columns=list(names))
        if groups is not None:
            labels = column_or_1d(groups)
            if len(labels) != len(table):
                raise InputError(f"groups has {len(labels):,} labels, and X has {len(table):,} rows.")
            table[first_free("group", "{}_{}", table)] = labels
        return table

    def _search(self, table: pd.DataFrame, options: dict[str, Any]) -> FitResult:
        """Only the winner is kept, so the estimator can be pickled and leaves no folder behind."""
        own = {name: getattr(self, name) for name in ("max_forms", "time", "proposers", "failed_groups")}
        with tempfile.TemporaryDirectory() as folder:
            found = search(table, out=folder, **own, **options)
            evaluator = evaluator_for(found.run, self.scorer, self.optimizer)
            return FitResult(found.fitted, found.dataset, evaluator)
