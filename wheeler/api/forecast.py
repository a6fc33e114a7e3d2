"""A fitted system at new times, from new starts, or under new doses and inputs."""

import logging
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from wheeler.api.predictor import Predictor, warn_of_failures
from wheeler.data import Dataset, Table
from wheeler.data.courses import (
    COURSE,
    SERIES,
    TIME,
    Events,
    Schedule,
    every_row,
    just_before,
    stacked,
    timed_rows,
)
from wheeler.errors import InputError
from wheeler.fitting.dynamics.flow import Flow
from wheeler.forms import Array
from wheeler.forms.graph import variable
from wheeler.forms.system import System, start_of
from wheeler.inference.curves import Curves, positions
from wheeler.models.sample import Indices

log = logging.getLogger("wheeler")


@dataclass(frozen=True)
class Forecaster(Predictor):
    """A group goes on as it was fitted, but for the doses, inputs and starts that the new table has."""

    def apply(self, table: Table | None) -> dict[str, Array]:
        """With several measured columns, each has its own: predicted_prey, lower_prey and so on."""
        schema, laws = self.dataset.schema, list(self.laws)
        assert schema.timing
        if table is None:
            rows = every_row(self.dataset)
        else:
            over = self.dataset.inputs[TIME]
            timed = timed_rows(
                table, over, schema.timing, group_by=schema.group_by, sigma=schema.sigma, times=schema.times
            )
            rows = stacked(timed, schema.timing)
        laws += self._for_new_groups(rows)

        results = np.full((2, len(rows.table)), np.nan)
        for law in laws:
            places = positions(law.fitted.labels)
            groups = np.array([places.get(label, -1) for label in rows.labels])
            warn_of_failures(law, groups[groups >= 0])
            some, groups = rows.take(np.flatnonzero(groups >= 0)), groups[groups >= 0]
            if len(some):
                law = law if table is None else law.elsewhere(_redirected(law, some, groups))
                results[:, some.rows] = self._along(law, some, groups.repeat(some.sizes))
        (predicted, half), names = results.reshape(2, len(schema.timing.measured), -1), schema.timing.measured
        kinds = {"predicted": predicted} | (
            {"lower": predicted - half, "upper": predicted + half} if self.band else {}
        )
        return {
            kind + f"_{name}" * (len(names) > 1): values[series]
            for series, name in enumerate(names)
            for kind, values in kinds.items()
        }

    def _along(self, law: Curves, rows: Dataset, groups: Indices) -> Array:
        """Each row's prediction and the half-width of its band, in the data's own units."""
        assert isinstance(law.form, System)
        predicted, half = law.at(rows.X, groups), np.full(len(groups), np.nan)
        if (is_lost := np.isnan(predicted) & ~law.fitted.failed[groups]).any():
            label = law.fitted.labels[groups[is_lost][0]]
            log.warning("Some rows have no prediction, since the solution runs away, as in %r.", label)
        if self.band:
            half = law.half_width(rows.X, groups, self.band, self.level, rows.sigma)
        return np.array([predicted, half]) * law.form.units_of(rows.X[:, SERIES])


def _redirected(law: Curves, rows: Dataset, groups: Indices) -> System:
    """The system along the courses of `rows`, whose groups are at these places in the fit."""
    system, timing = law.form, rows.schema.timing
    assert isinstance(system, System) and timing
    courses, begun = rows.X[rows.offsets[:-1], COURSE].astype(np.int64), rows.X[rows.offsets[:-1], TIME]
    # A new start is one more driver, which only the start uses.
    starts = _new_starts(system, rows) if law.basis is None else {}
    drivers = timing.drivers | {f"the new {start_of(state)}": column for state, column in starts.items()}
    timing = structs.replace(timing, drivers=drivers)
    new, old = Events.of(rows, timing), Events.of(law.data, timing)

    renumbered = np.full(old.courses.max() + 1, -1)
    renumbered[law.data.X[law.data.offsets[groups], COURSE].astype(np.int64)] = courses
    old = old._replace(courses=renumbered[old.courses]).where(renumbered[old.courses] >= 0)
    old.doses[:, [name in rows.table.values for name, _ in timing.doses]] = 0.0
    old.drivers[:, [name in rows.table.values for name in drivers.values()]] = np.nan
    beginnings = np.full(new.courses.max() + 1, np.inf)
    if starts:
        log.info("Starting anew from the first row of each group: %s.", ", ".join(starts))
        beginnings[courses] = begun
        old.doses[old.times < beginnings[old.courses]] = 0.0
        old = old._replace(times=np.maximum(old.times, beginnings[old.courses]))
    np.minimum.at(beginnings, old.courses, old.times)
    for index in np.flatnonzero(begun < just_before(beginnings[courses])):
        label, beginning = rows.labels[index], round(beginnings[courses[index]], 100)
        raise InputError(
            f"The group {label!r} begins at {system.inputs[0]} = {beginning:zg}, so it has no prediction at "
            f"{begun[index]:g}. Leave out that row, or give the states a start in it."
        )
    both = Events._make(map(np.concatenate, zip(old, new, strict=True)))
    flow = Flow(Schedule.of(both, timing), timing)
    given = {**system.given, **{state: variable(f"the new {start_of(state)}") for state in starts}}
    return replace(
        system, given=given, inputs=(system.inputs[0], *drivers), order=system.constants, flow=flow
    )


def _new_starts(system: System, rows: Dataset) -> dict[str, str]:
    """The states whose columns have a value in each group's first row and in no other, with those columns."""
    is_first_series = rows.X[:, SERIES] == 0
    places, firsts = (
        rows.rows[is_first_series],
        rows.rows[rows.offsets[:-1]] % (len(rows.table) // len(system.measured)),
    )
    times = rows.table.at(rows.inputs[TIME], places)
    found = {}
    for column, symbol in rows.table.symbols.items():
        if (
            symbol in system.rates
            and len(places) > len(rows)
            and rows.table.at(column, places).dtype == float
        ):
            is_given = np.isfinite(rows.table.at(column, places))
            if np.array_equal(times[is_given], rows.table.at(rows.inputs[TIME], firsts)):
                found[symbol] = column
    return found
