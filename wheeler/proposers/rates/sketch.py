"""Some groups' time courses, smoothed: all that the screen of rates knows of the data."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wheeler.data import Dataset
from wheeler.data.courses import COURSE, SERIES, TIME, Schedule
from wheeler.data.dataset import offsets_of
from wheeler.fitting.dynamics.flow import Flow
from wheeler.forms import Array
from wheeler.models.noise import Noise, Series
from wheeler.models.sample import Indices, Sample
from wheeler.proposers.rates.smoothing import MOST_KNOTS, Spline, Trace, smoothed

_GROUPS, _STRETCHES = 8, 6  # So many groups are smoothed, and so many stretches of each.
_FEWEST_TIMES, _AMPLE_TIMES = 4, 8  # In a stretch: to be smoothed, and to be worth cutting off at a switch.
_MOST_INTERVALS = 120  # In a group.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)
_FLOORS = (0.02, 0.05, 0.125, 0.3, 0.8)  # Of a series' size. A lower one makes rough fits slow.
_DECISIVE = 10.0  # Nats, against even noise.


class Stretch(NamedTuple):
    """Part of a course without a jump, cut into intervals. Rates are integrated over each by Gauss's rule."""

    traces: list[Trace]  # By state, as are the splines.
    splines: list[Spline]
    edges: Array

    @property
    def nodes(self) -> Array:
        return (self.edges[:-1, None] + np.diff(self.edges)[:, None] * (1 + _NODES) / 2).ravel()

    @property
    def quadrature(self) -> Array:
        """(intervals, nodes)"""
        return np.kron(np.diag(np.diff(self.edges)), _WEIGHTS / 2).astype(float)

    @property
    def abruptness(self) -> Array:
        """By interval: how far the rows there are from a parabola, as a share of their state's range."""
        edges, most = self.edges, np.zeros(len(self.edges) - 1)
        for times, values in self.traces:
            thirds = np.abs(np.diff(values, 3)) / (np.ptp(values) or 1.0)
            overlaps = (times[:-3] < edges[1:, None]) & (times[3:] > edges[:-1, None])
            most = np.maximum(most, (overlaps * thirds).max(axis=1))
        return most


@dataclass(frozen=True, eq=False)
class Sketch:
    """Each state as a smooth curve, in those groups that have rows enough."""

    states: tuple[str, ...]
    inputs: tuple[str, ...]  # Time, and then the drivers.
    sample: Sample
    schedule: Schedule
    groups: Indices
    stretches: list[list[Stretch]]  # For each of the groups.

    @classmethod
    def of(cls, data: Dataset) -> "Sketch | None":
        """None if no group shows the course of every state."""
        flow, sample = Flow.of(data), Sample.of(data)
        count, cut = len(flow.timing.measured), dict[int, list[list[Trace]]]()
        is_large = sample.sizes >= np.median(sample.sizes)
        for group in [*sample.representatives(_GROUPS, is_large), *sample.representatives(8 * _GROUPS)]:
            if len(cut) < _GROUPS and (traces := list(_cut(sample, group, flow))[:_STRETCHES]):
                cut[group] = traces
        if not cut:
            return None
        every = list(itertools.chain(*cut.values()))
        while True:
            by_state = [smoothed([traces[state] for traces in every]) for state in range(count)]
            if not any(_is_too_coarse(spline) for splines in by_state for spline in splines):
                break
            every = [_first_half(traces) for traces in every]
        made = (_stretch(*each) for each in zip(every, map(list, zip(*by_state, strict=True)), strict=True))
        stretches = [list(itertools.islice(made, len(traces))) for traces in cut.values()]
        inputs = (data.symbols[0], *flow.timing.drivers)
        return cls(tuple(flow.timing.measured), inputs, sample, flow.schedule, np.array(list(cut)), stretches)

    @cached_property
    def values(self) -> dict[str, Array]:
        """Each state and input at the nodes: (groups, nodes). A group with fewer repeats its last."""

        def table(group: int, stretch: Stretch) -> Array:
            times = stretch.nodes
            return np.column_stack([_states_at(stretch, times), times, self.drivers_at(group, times)])

        return dict(zip((*self.states, *self.inputs), self._at_nodes(table), strict=True))

    @cached_property
    def knees(self) -> Array:
        """(states, groups, nodes): those of the splines."""
        return self._at_nodes(lambda _, each: np.tile([s.knee for s in each.splines], (len(each.nodes), 1)))

    @cached_property
    def slopes(self) -> dict[str, Sample]:
        """By state: its spline's slope in the middle of each interval, as a target for `values`."""
        X = np.column_stack([self.at_middles(values) for values in self.values.values()])
        offsets = offsets_of([sum(len(each.edges) - 1 for each in stretches) for stretches in self.stretches])
        every, samples = list(itertools.chain(*self.stretches)), {}
        for index, state in enumerate(self.states):
            slopes, errors = np.hstack([each.splines[index].slopes(each.nodes[1::3]) for each in every])
            errors += np.abs(slopes) * np.concatenate([each.abruptness for each in every])
            samples[state] = Sample(X, slopes, offsets, errors**-2)
        return samples

    def at_middles(self, at_nodes: Array) -> Array:
        """From (groups, nodes) to the rows of `slopes`."""
        counts = (sum(len(each.nodes) for each in stretches) for stretches in self.stretches)
        return np.concatenate([values[1:count:3] for values, count in zip(at_nodes, counts, strict=True)])

    @cached_property
    def starts(self) -> Array:
        """(all groups, states): at each one's first time, smoothed or as measured. NaN if it is unknown."""
        sample = self.sample
        starts = np.full((len(sample), len(self.states)), np.nan)
        rows = sample.sorted_rows(sample.X[:, TIME])[::-1]
        starts[sample.owners[rows], sample.X[rows, SERIES].astype(int)] = sample.y[rows]
        for group, (first, *_) in zip(self.groups, self.stretches, strict=True):
            starts[group] = _states_at(first, first.edges[:1])
        return starts

    @np.errstate(all="ignore")
    def noise(self, plain: Noise, may_grow: bool) -> Noise:
        """Each series' level as the splines' residuals show it, and whether it grows with the signal."""
        parts = [
            (group, state, spline.fitted, (trace.values - spline.fitted) ** 2, 1 - spline.leverage)
            for group, stretches in enumerate(self.stretches)
            for stretch in stretches
            for state, (trace, spline) in enumerate(zip(stretch.traces, stretch.splines, strict=True))
        ]
        owners, series, fitted, squares, spare = np.hstack([np.broadcast_arrays(*part) for part in parts])
        series, cells = series.astype(int), (owners * len(self.states) + series).astype(int)
        sizes = np.sqrt(np.bincount(series, fitted**2) / np.bincount(series))
        sizes += sizes == 0

        def under(floor: float) -> tuple[float, float, Array]:
            shape = 1 + (fitted / sizes[series] / floor) ** 2
            scaled = squares / sizes[series] ** 2 / shape + 1e-12
            own = np.bincount(cells, scaled) / np.bincount(cells, spare)
            spreads = np.exp(np.log(own.reshape(-1, len(sizes))).mean(axis=0) / 2)
            return spare @ np.log(shape * own[cells]) / 2 + _DECISIVE * (floor < np.inf), floor, spreads

        _, floor, spreads = min(map(under, (np.inf, *_FLOORS * may_grow)), key=lambda each: each[0])
        if len(sizes) > 1:
            spreads /= np.exp(np.log(spreads).mean())
            plain = plain.but(series=tuple(map(Series, sizes.tolist(), spreads.tolist())))
        unit = 1.0 if len(sizes) > 1 else float(sizes[0])
        return plain.but(power=2.0, floor=floor * unit) if floor < np.inf else plain

    def lent(self, by_group: Array) -> Array:
        """A row for every group, from one for each that is smoothed. The others get the typical one."""
        every = np.median(by_group, axis=0, keepdims=True).repeat(len(self.sample), axis=0)
        every[self.groups] = by_group
        return every

    def _at_nodes(self, table: Callable[[int, Stretch], np.ndarray]) -> np.ndarray:
        each = zip(self.groups, self.stretches, strict=True)
        tables = [np.vstack([table(group, stretch) for stretch in stretches]) for group, stretches in each]
        longest = max(map(len, tables))
        padded = [np.pad(rows, ((0, longest - len(rows)), (0, 0)), "edge") for rows in tables]
        return np.array(padded).transpose(2, 0, 1).copy()

    def drivers_at(self, group: int, times: Array) -> Array:
        schedule, knots = self.schedule, _knots_of(self.sample, group, self.schedule)
        last = knots[(np.searchsorted(schedule.times[knots], times, "right") - 1).clip(0)]
        return schedule.drivers[last] + schedule.slopes[last] * (times - schedule.times[last])[:, None]


def _knots_of(sample: Sample, group: int, schedule: Schedule) -> Indices:
    course = int(sample.X[sample.offsets[group], COURSE])
    return np.arange(schedule.offsets[course], schedule.offsets[course + 1])


def _cut(sample: Sample, group: int, flow: Flow) -> Iterator[list[Trace]]:
    """At each dose; and where an input is switched, unless that leaves too little in between."""
    rows = sample.rows_of(np.array([group]))
    rows = rows[np.argsort(sample.X[rows, TIME], kind="stable")]
    times, series, y = sample.X[rows, TIME], sample.X[rows, SERIES], sample.y[rows]
    schedule, knots = flow.schedule, _knots_of(sample, group, flow.schedule)
    set_drivers = schedule.drivers[knots][:, np.isin(list(flow.timing.drivers), flow.timing.stepwise)]
    switches = schedule.times[knots[1:]][np.diff(set_drivers, axis=0).any(axis=1)]
    jumps = schedule.times[knots][schedule.doses[knots].any(axis=1)]
    if len(np.unique(times)) >= _AMPLE_TIMES * (len(switches) + 1):
        jumps = np.union1d(jumps, switches)
    parts = np.searchsorted(jumps, times, "right")
    for part in np.unique(parts):
        chosen = [(parts == part) & (series == state) for state in range(len(flow.timing.measured))]
        traces = [Trace(times[each], y[each]) for each in chosen]
        if all(len(np.unique(t.times)) >= _FEWEST_TIMES for t in traces) and np.less(*_overlap(traces)):
            yield traces


def _overlap(traces: list[Trace]) -> tuple[float, float]:
    return max(trace.times[0] for trace in traces), min(trace.times[-1] for trace in traces)


def _is_too_coarse(spline: Spline) -> bool:
    """Whether a long record has more turns than a spline has room for."""
    return len(spline.leverage) > 2 * MOST_KNOTS and spline.leverage.sum() > 0.6 * MOST_KNOTS


def _first_half(traces: list[Trace]) -> list[Trace]:
    middle = np.mean(_overlap(traces))
    kept = [max(np.searchsorted(t.times, middle), min(len(t.times), MOST_KNOTS // 2)) for t in traces]
    return [Trace(t.times[:count], t.values[:count]) for t, count in zip(traces, kept, strict=True)]


def _stretch(traces: list[Trace], splines: list[Spline]) -> Stretch:
    """Intervals are short where the splines needed most freedom."""
    grid = np.linspace(*_overlap(traces), 50)
    grid = np.union1d(grid, np.concatenate([trace.times for trace in traces]).clip(grid[0], grid[-1]))
    spent = [np.interp(grid, t.times, s.leverage.cumsum()) for t, s in zip(traces, splines, strict=True)]
    along = np.append(0, np.diff(spent).max(axis=0).cumsum()) + np.linspace(0, 2, len(grid))
    count = int(min(1.5 * along[-1], max(len(t.times) for t in traces) - 1, _MOST_INTERVALS))
    return Stretch(traces, splines, np.interp(np.linspace(0, along[-1], count + 1), along, grid))


def _states_at(stretch: Stretch, times: Array) -> Array:
    return np.column_stack([spline.at(times) for spline in stretch.splines])
