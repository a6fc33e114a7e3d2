"""`wheeler.predict`: a law applied to new rows."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from wheeler.api.options import job_count
from wheeler.api.results import FitResult, Result, SearchResult, result_of
from wheeler.data import Dataset, Source, Table, read_table, select
from wheeler.data.dataset import offsets_of
from wheeler.errors import InputError, WheelerError
from wheeler.forms import Array
from wheeler.inference.curves import BANDS, Curves, positions, used_inputs
from wheeler.reports.blocks import counted, listed, printable

if TYPE_CHECKING:
    import pandas as pd

    from wheeler.evaluation.evaluator import Evaluator

log = logging.getLogger("wheeler")


def predict(
    run: "str | os.PathLike[str] | Result",
    data: "Source | None" = None,
    *,
    band: str | None = None,
    level: float = 0.95,
    refit: bool = False,
    sheet: str | None = None,
    scorer: Any = None,
    failed_groups: str | None = None,
    select: str = "parsimony",
    jobs: int | None = None,
    **points: Callable[..., Any],
) -> "pd.Series | pd.DataFrame":
    """Apply a law to each row, with the constants of that row's group.

    Args:
        run: A run's folder, or the result of `fit`, `search` or `best`.
        data: A path or a DataFrame with the inputs and the group columns. By default, the fitted rows.
        band: "confidence" brackets the true curve, and "prediction" a new measurement.
        refit: Fit constants for each new group, to those of its rows that have a target.
        scorer: The run's own scorer, if refitting or grouping needs it. So too the plug-ins in `points`.

    Returns:
        A Series with a value for each row, or with `band`, the columns predicted, lower and upper.
        A row that lacks an input, or is in a failed group, gives NaN.
    """
    import pandas as pd

    result = result_of(run, failed_groups, select)
    predictor = Predictor(result, band, level, refit, scorer, jobs, points)
    columns = predictor.apply(None if data is None else read_table(data, sheet=sheet))
    frame = pd.DataFrame(columns, index=data.index if isinstance(data, pd.DataFrame) else None)
    return frame if band else frame["predicted"]


@dataclass(frozen=True)
class Predictor:
    result: Result
    band: str | None = None
    level: float = 0.95
    refit: bool = False
    scorer: Any = None
    jobs: int | None = None
    points: dict[str, Callable[..., Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.band is not None and self.band not in BANDS:
            raise InputError(f"--band cannot be {self.band!r}. Use {' or '.join(BANDS)}.")
        if not 0 < self.level < 1:
            raise InputError(f"--level must lie between 0 and 1, such as 0.95, and is {self.level:g}.")
        if self.scorer or self.points:
            _ = self._evaluator  # A wrong scorer or a mistyped keyword is refused, even if none is needed.
        law = self.result.curves[0]
        if self.band and not law.has_bands:
            raise InputError(
                "This fit has no bands: its scorer used a loss or weights of its own. Leave out --band."
            )

    def apply(self, table: Table | None) -> dict[str, Array]:
        """Schema as long as the table, or as the one that was fitted."""
        rows = self.result.dataset if table is None else self._select(table)
        laws = list(self.result.curves)
        known = {label for law in laws for label in law.fitted.labels}
        if unknown := [index for index, label in enumerate(rows.labels) if label not in known]:
            laws.append(self._refitted(rows.take(unknown)))
        if self.band == "prediction" and self.result.columns.sigma and rows.sigma is None:
            raise InputError(f"A prediction band needs each row's sigma. Add {self.result.columns.sigma!r}.")
        if rows.regrouped and len(np.unique(rows.rows)) < len(rows.rows):
            raise InputError("partition() puts some rows in two groups, so they have no one prediction.")

        length = len(next(iter(rows.table.values.values())))
        predicted, half = np.full((2, length), np.nan)
        X = self._inputs(rows)
        for law in laws:
            places = positions(law.fitted.labels)
            groups = np.array([places.get(label, -1) for label in rows.labels])
            _warn_of_failures(law, groups[groups >= 0])
            groups = np.repeat(groups, rows.sizes)
            own = groups >= 0
            predicted[rows.rows[own]] = law.at(X[own], groups[own])
            if self.band:
                sigma = None if rows.sigma is None else rows.sigma[own]
                half[rows.rows[own]] = law.half_width(X[own], groups[own], self.band, self.level, sigma)
        bounds = {"lower": predicted - half, "upper": predicted + half} if self.band else {}
        return {"predicted": predicted, **bounds}

    @cached_property
    def _needed(self) -> list[int]:
        """An input that the law leaves out may be missing, unless a scorer may look at it."""
        law = self.result.curves[0]
        return (
            list(range(len(law.form.inputs))) if self.refit or law.data.regrouped else used_inputs(law.form)
        )

    def _select(self, table: Table) -> Dataset:
        columns, names = self.result.columns, self.result.dataset.inputs
        rows = select(
            table,
            target=columns.target,
            inputs=[names[position] for position in self._needed],
            group_by=columns.group_by,
            sigma=columns.sigma,
            need_target=False,
        )
        if not self.result.dataset.regrouped:
            return rows
        from wheeler.api.objective import evaluator_on

        # New rows may lack the target, which a scorer's check of its data would hold against them.
        return evaluator_on(rows, replace(self._evaluator.scorer, check=None)).dataset

    def _inputs(self, rows: Dataset) -> Array:
        if rows is self.result.dataset:
            return rows.X
        X = np.zeros((len(rows.X), len(self.result.dataset.inputs)))
        X[:, self._needed] = rows.X
        return X

    @cached_property
    def _evaluator(self) -> "Evaluator":
        from wheeler.api import objective

        if isinstance(self.result, SearchResult):
            return objective.evaluator_for(self.result.run, self.scorer, **self.points)
        if isinstance(self.result, FitResult) and self.result.evaluator and not (self.scorer or self.points):
            return self.result.evaluator
        return objective.build_evaluator(self.result.dataset, self.scorer, **self.points)

    def _refitted(self, new: Dataset) -> Curves:
        law, columns = self.result.curves[0], self.result.columns
        if not self.refit:
            raise InputError(
                f"The law has no constants for {_names(new.labels)}. It knows {_names(law.fitted.labels)}. "
                f"With --refit, a new group gets its own, from its rows that have a {columns.target!r}."
            )
        if columns.sigma and new.sigma is None:
            raise InputError(
                f"--refit weights rows as the fit did, so it needs the column {columns.sigma!r}."
            )
        measured = np.isfinite(new.y if new.sigma is None else new.y * new.sigma)
        sizes = np.add.reduceat(measured, new.offsets[:-1])
        own = len(law.form.constants) - len(law.form.shared)
        if short := [new.labels[index] for index in np.flatnonzero(sizes < max(own, 1))]:
            raise InputError(
                f"--refit needs {counted(max(own, 1), 'row')} with a {columns.target!r} in each new group. "
                f"Add some to {_names(short)}."
            )
        if law.fitted.failed.all():
            raise WheelerError("The form failed on every group, so there is no fit to extend.")
        from wheeler.fitting.effort import THOROUGH

        new = replace(new, offsets=offsets_of(sizes), rows=new.rows[measured])
        bounds = self.result.bounds if isinstance(self.result, FitResult) else None
        extended = self._evaluator.on(new).extend(law, replace(THOROUGH, jobs=job_count(self.jobs)), bounds)
        log.info("Fitted constants for %s: %s.", counted(len(new), "new group"), _names(new.labels))
        return extended


def _names(labels: Sequence[str]) -> str:
    return listed([*map(repr, labels[:8]), *labels[8:]])


def _warn_of_failures(law: Curves, groups: np.ndarray) -> None:
    if failed := groups[law.fitted.failed[groups]].tolist():
        names, reason = [law.fitted.labels[index] for index in failed], law.fitted.failures.get(failed[0], "")
        log.warning("No predictions for %s, where the law failed: %s", _names(names), printable(reason))
