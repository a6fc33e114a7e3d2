"""A fitted law applied to new rows."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from wheeler.api.options import job_count
from wheeler.data import Dataset, Table, select
from wheeler.data.condition import rows_meeting
from wheeler.data.schema import Schema
from wheeler.errors import InputError, WheelerError
from wheeler.evaluation.faults import describe, plug_ins_running
from wheeler.fitting.effort import THOROUGH
from wheeler.forms import Array
from wheeler.inference.curves import BANDS, Curves, positions, used_inputs
from wheeler.models.model import Role
from wheeler.models.trace import TIME_NAMES, Trace
from wheeler.reports.blocks import counted, listed, printable
from wheeler.runs.options import check_level

if TYPE_CHECKING:
    from wheeler.evaluation.evaluator import Evaluator

log = logging.getLogger("wheeler")
_NEEDS_BIND = (
    "This law's predictions are made by its scorer's bind(), and a run's folder holds no code. "
    "Name the scorer again, as it was, with --scorer."
)
_NO_BANDS = "This fit has no bands: its scorer used a loss or weights of its own. Leave out --band."


@dataclass(frozen=True)
class Predictor:
    """Gives each row its group's constants, fitting those of new groups if asked to."""

    laws: Sequence[Curves]  # The fit, and then that of any held-out groups.
    dataset: Dataset  # Both sets of groups.
    evaluator: Callable[[], "Evaluator"]  # Loads the engine, so it is called only where needed.
    band: str | None
    level: float
    refit: bool
    jobs: int | None
    condition: str | None = None  # The fit's --where.

    def __post_init__(self) -> None:
        if self.band is not None and self.band not in BANDS:
            raise InputError(f"--band cannot be {self.band!r}. Use {' or '.join(BANDS)}.")
        check_level(self.level)
        if self.band and not self.laws[0].has_bands:
            raise InputError(_NO_BANDS)

    def apply(self, table: Table | None) -> dict[str, Array]:
        """The predictions and any band, as columns for the table's rows, or by default the fitted ones."""
        rows = self.dataset if table is None else self._select(table)
        laws = [*self.laws, *self._for_new_groups(rows, table)]
        if rows.regrouped and len(np.unique(rows.rows)) < len(rows.rows):
            raise InputError("partition() puts some rows in two groups, so they have no one prediction.")

        predicted, lower, upper = np.full((3, len(rows.table)), np.nan)
        X = self._inputs(rows)
        for law in laws:
            places = positions(law.fitted.labels)
            groups = np.array([places.get(label, -1) for label in rows.labels])
            warn_of_failures(law, groups[groups >= 0])
            groups = np.repeat(groups, rows.sizes)
            own = groups >= 0
            predicted[rows.rows[own]] = law.at(X[own], groups[own])
            if law.scoring.output == "bound":
                self._through_bind(law, rows, predicted)
            if self.band:
                sigma = None if rows.sigma is None else rows.sigma[own]
                lower[rows.rows[own]], upper[rows.rows[own]] = law.band(
                    X[own], groups[own], self.band, self.level, sigma
                )
        bounds = {"lower": lower, "upper": upper} if self.band else {}
        is_trace = laws[0].scoring.output == "rate"
        return {"predicted": predicted, **bounds, **(_predicted_spikes(rows, predicted) if is_trace else {})}

    def _for_new_groups(self, rows: Dataset, table: Table | None = None) -> list[Curves]:
        """The law refitted on the groups that it has no constants for, if there are any."""
        if self.band == "prediction" and self.dataset.schema.sigma and rows.sigma is None:
            raise InputError(f"A prediction band needs each row's sigma. Add {self.dataset.schema.sigma!r}.")
        known = {label for law in self.laws for label in law.fitted.labels}
        unknown = [index for index, label in enumerate(rows.labels) if label not in known]
        new = self._meeting_condition(rows.take(unknown), table) if unknown else None
        return [self._refitted(new)] if new else []

    def _through_bind(self, law: Curves, rows: Dataset, predicted: Array) -> None:
        """Puts the scorer's own predictions in place of the form's values."""
        try:
            bind = self.evaluator().scorer.bind
        except InputError:
            raise InputError(_NEEDS_BIND) from None
        places = positions(law.fitted.labels)
        for group in rows:
            if bind and (place := places.get(group.label)) is not None and not law.fitted.failed[place]:
                try:
                    with plug_ins_running():
                        plan = bind(law.form.predict, group)
                        values = np.asarray(plan.predict(law.fitted.theta[place]), float)
                except Exception as error:
                    raise InputError(f"The scorer cannot predict these rows. {describe(error)}.") from None
                if values.shape != (len(group),):
                    raise InputError(
                        f"The scorer's bind() predicts {counted(values.size, 'value')} for the "
                        f"{counted(len(group), 'row')} of {group.label!r}, so a row has no "
                        "prediction of its own. Use the constants with your own code."
                    )
                predicted[group.rows] = values

    @cached_property
    def _needed(self) -> list[int]:
        """The inputs that new rows must have: those in the law, or all if a scorer may look at them."""
        law = self.laws[0]
        needs_all = self.refit or law.data.regrouped or law.scoring.output == "bound"
        return list(range(len(law.form.inputs))) if needs_all else used_inputs(law.form)

    def _select(self, table: Table) -> Dataset:
        columns, names = self.dataset.schema, self.dataset.inputs
        rows = select(
            table,
            target=columns.target,
            inputs=[names[position] for position in self._needed],
            group_by=columns.group_by,
            sigma=columns.sigma,
            need_target=False,
            times=columns.times,
        )
        if not self.dataset.regrouped:
            return rows
        from wheeler.api.objective import evaluator_on

        # New rows may lack the target, which a scorer's check of its data would hold against them.
        return evaluator_on(rows, replace(self.evaluator().scorer, check=None)).dataset

    def _inputs(self, rows: Dataset) -> Array:
        if rows is self.dataset:
            return rows.X
        X = np.zeros((len(rows.X), len(self.dataset.inputs)))
        X[:, self._needed] = rows.X
        return X

    def _meeting_condition(self, new: Dataset, table: Table | None) -> Dataset:
        """The rows of new groups that the fit's --where would have kept."""
        if self.condition is None or table is None:
            return new
        kept = np.ones(len(new.rows), bool)
        with suppress(InputError):  # The new rows may lack its columns.
            kept = rows_meeting(table, self.condition)[new.rows]
        if left_out := [new.labels[index] for index in np.flatnonzero(new.count(kept) == 0)]:
            log.warning("No predictions for %s, which the fit's --where left out.", _names(left_out))
        return new.where(kept)

    def _refitted(self, new: Dataset) -> Curves:
        law, columns = self.laws[0], self.dataset.schema
        if not self.refit:
            raise InputError(
                f"The law has no constants for {_names(new.labels)}. It knows {_names(law.fitted.labels)}. "
                f"With --refit, a new group gets its own, from its rows that have {_measurement(columns)}."
            )
        if (sigma := columns.sigma) and new.sigma is None:
            raise InputError(f"--refit weights rows as the fit did, so it needs the column {sigma!r}.")
        measured = np.isfinite(new.y if new.sigma is None else new.y * new.sigma)
        needed = max(int(law.model.having(Role.OWN).sum()), 1)
        if short := [new.labels[index] for index in np.flatnonzero(new.count(measured) < needed)]:
            raise InputError(
                f"--refit needs {counted(needed, 'row')} with {_measurement(columns)} in each new group. "
                f"Add some to {_names(short)}."
            )
        if law.fitted.failed.all():
            raise WheelerError("The form failed on every group, so there is no fit to extend.")

        effort = replace(THOROUGH, jobs=job_count(self.jobs))
        extended = self.evaluator().on(new.where(measured)).extend(law, effort)
        log.info("Fitted constants for %s: %s.", counted(len(new), "new group"), _names(new.labels))
        return extended


def _predicted_spikes(rows: Dataset, rates: Array) -> dict[str, Array]:
    """A column with 1 in the rows where the model cell fires, unless the rows are not traces in time."""
    from wheeler.evaluation.spikes import fired_at

    spikes = np.full(len(rates), np.nan)
    timed = [name for name in TIME_NAMES if name in rows.whole()]
    for group in rows if timed else ():
        with suppress(InputError):
            trace = Trace.of(group)
            if np.isfinite(rates[group.rows]).all():
                spikes[group.rows] = np.isin(trace.times, fired_at(rates[group.rows], trace))
    return {} if np.isnan(spikes).all() else {"predicted_spike": spikes}


def _measurement(columns: Schema) -> str:
    return "a measurement" if columns.timing else f"a {columns.target!r}"


def _names(labels: Sequence[str]) -> str:
    return listed([*map(repr, labels[:8]), *labels[8:]])


def warn_of_failures(law: Curves, groups: np.ndarray) -> None:
    if failed := groups[law.fitted.failed[groups]].tolist():
        names, reason = [law.fitted.labels[index] for index in failed], law.fitted.failures.get(failed[0], "")
        log.warning("No predictions for %s, where the law failed: %s", _names(names), printable(reason))
