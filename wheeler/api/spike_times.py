"""Spikes as they are recorded, a time for each, become a column of 0 and 1 beside the stimulus."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from wheeler.data import Source, read_table
from wheeler.data.arrow import from_numpy
from wheeler.data.columns import Floats
from wheeler.data.dataset import Dataset
from wheeler.data.limits import check_limit
from wheeler.data.names import first_free, matches
from wheeler.data.roles import Names, split_names
from wheeler.data.selection import select
from wheeler.data.table import Origin, Table
from wheeler.errors import InputError, suggestion
from wheeler.models.trace import TIME_NAMES
from wheeler.runs.options import DataOptions

log = logging.getLogger("wheeler")

_ROUNDING = 1e-6  # Of a row's duration. A spike that is so little before a row's time is in that row.


def recording(data: Source, spike_times: Source, options: DataOptions) -> tuple[Table, DataOptions]:
    """The data with its column of spikes as the target."""
    table = with_spikes(read_table(data, sheet=options.sheet), read_table(spike_times), options.group_by)
    if options.target not in (None, table.columns[-1]):
        raise InputError("With --spike-times the spikes are the target. Leave out --target.")
    return table, structs.replace(options, target=table.columns[-1])


def on_stimuli(table: Table, options: DataOptions) -> DataOptions:
    """A search's inputs, unless they are named: the columns of numbers, but for the time."""
    groups = map(table.find, split_names(table, options.group_by or ()))
    spoken_for = {options.target, _time_column(table), *groups, *table.default_group_by}
    stimuli = tuple(name for name in table.columns if name not in spoken_for and table.cells[name].numeric)
    if options.inputs is not None or not stimuli:
        return options
    log.info("Inputs: %s (--inputs chooses others, or adds the time).", ", ".join(stimuli))
    return structs.replace(options, inputs=stimuli)


def for_spikes(scorer: Any, points: Mapping[str, Any]) -> Any:
    """The scorer, which by default is van Rossum's distance."""
    return "van-rossum" if scorer is None and not points.get("bind") else scorer


def with_spikes(table: Table, spikes: Table, group_by: Names | None) -> Table:
    """The table with the new column last. A row lasts until the next one's time.

    If a row would hold two spikes, all are split into shorter ones with the same inputs.
    """
    groups = tuple(map(table.find, split_names(table, group_by))) if group_by else table.default_group_by
    if (time := _time_column(table)) is None:
        raise InputError("--spike-times needs each row's time, in a column of the data named time or t.")
    traces, recorded = _by_group(table, time, groups), _recorded(spikes, groups)
    for label in recorded.keys() - set(traces.labels):
        hint = suggestion(label, traces.labels)
        raise InputError(f"--spike-times has spikes of {label!r}, which is no group of the data. {hint}")

    starts, durations = np.zeros((2, len(table)))
    rows, delays, shortest = [], [], np.inf  # Each spike's row, and how long after that row's time it came.
    for trace in traces:
        times, own = trace.X[:, 0], recorded.get(trace.label, np.empty(0))
        if len(times) < 2 or np.diff(times).min() <= 0:
            raise InputError(f"The trace {trace.label!r} needs two or more rows, with times that increase.")
        lengths = np.diff(times, append=2 * times[-1] - times[-2])
        starts[trace.rows], durations[trace.rows] = times, lengths
        places = np.searchsorted(np.append(times, times[-1] + lengths[-1]), own + _ROUNDING * lengths.min())
        inside = (places > 0) & (places <= len(times))
        rows.append(trace.rows[places[inside] - 1])
        delays.append(own[inside] - times[places[inside] - 1])
        if (gap := np.diff(own[inside]).min(initial=np.inf)) == 0:
            raise InputError(f"--spike-times has two spikes of {trace.label!r} at one time. Remove one.")
        shortest = min(shortest, gap)
    fired, delay = np.concatenate(rows), np.concatenate(delays)
    _check_left_out(sum(map(len, recorded.values())) - len(fired), len(fired))

    if len(np.unique(fired)) < len(fired):
        parts = np.maximum(np.ceil(2 * durations / shortest), 1)
        check_limit("rows", int(parts.sum()), "With a row for each spike, the data")
        table = _split(table, time, starts, durations, parts.astype(int))
        within = np.floor(delay / durations[fired] * parts[fired] + _ROUNDING).clip(0, parts[fired] - 1)
        fired = ((parts.cumsum() - parts)[fired] + within).astype(int)
        log.info("Some rows held two spikes, so all are split: there are now %s.", f"{len(table):,}")
    column = np.bincount(fired, minlength=len(table)).astype(float)
    name = first_free("spike", "{}_{}", table.columns)
    return replace(table, arrow=table.arrow.append_column(name, from_numpy(column)))


def _time_column(table: Table) -> str | None:
    return next((found[0] for name in TIME_NAMES if len(found := matches(name, table.symbols)) == 1), None)


def _by_group(table: Table, time: str, groups: tuple[str, ...]) -> Dataset:
    absent = first_free("spike", "{}_{}", table.columns)
    return select(table, target=absent, inputs=[time], group_by=groups, need_target=False)


def _recorded(spikes: Table, groups: tuple[str, ...]) -> dict[str, Floats]:
    """The time is the column named so, or else the only other one."""
    name = spikes.origins[0].name
    for column in groups:
        if not matches(column, spikes.symbols):
            raise InputError(f"{name} needs the column {column!r}, to say whose each spike is.")
    others = [column for column in spikes.columns if column not in map(spikes.find, groups)]
    if (time := _time_column(spikes) or (others[0] if len(others) == 1 else None)) is None:
        raise InputError(f"{name} needs each spike's time, in a column named time or t.")
    return {group.label: np.sort(group.X[:, 0]) for group in _by_group(spikes, time, groups)}


def _check_left_out(outside: int, inside: int) -> None:
    if outside > inside:
        raise InputError(
            f"{outside:,} of {outside + inside:,} spikes lie outside the times of their traces. "
            "Give both files their times in one unit, and from one start."
        )
    if outside:
        log.warning("Left out for lying outside the times of their traces: %s spikes.", f"{outside:,}")


def _split(table: Table, time: str, starts: Floats, durations: Floats, parts: np.ndarray) -> Table:
    source = np.arange(len(table)).repeat(parts)
    within = np.arange(len(source)) - (parts.cumsum() - parts)[source]
    times = from_numpy(starts[source] + within * (durations / parts)[source])
    arrow = table.arrow.take(from_numpy(source)).set_column(table.columns.index(time), time, times)
    origin = Origin(table.origins[0].name, "sample", range(1, len(source) + 1))
    return replace(table, arrow=arrow, origins=(origin,), index=None)
