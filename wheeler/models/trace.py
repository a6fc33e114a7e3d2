"""One cell's record: its samples in order of time, and the spikes among them."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from wheeler.data import Group
from wheeler.errors import InputError
from wheeler.forms import Array
from wheeler.models.sample import Indices, Sample

TIME_NAMES = ("time", "t")
_BINS = 64  # An input with more values is cut at its quantiles, into at most about so many bins in all.
_SPIKES_A_BIN, _FEWEST_BINS = 6, 16
_FEWEST_INDEPENDENT = 3.0


class Bins(NamedTuple):
    """A trace's rows, pooled where the inputs are alike. Their mean rates can be fitted by least squares."""

    of_rows: Indices
    X: Array
    rates: Array  # Spikes over time.
    errors: Array  # Of those rates.
    seconds: Array

    def means(self, spikes: Array) -> Array:
        """Each bin's rate, from the spikes expected in each row."""
        return np.bincount(self.of_rows, spikes) / self.seconds


@dataclass(frozen=True, eq=False)
class Trace:
    """A column named `time` or `t` gives the time. Without one, each row lasts 1."""

    X: Array
    times: Array
    fired: Indices  # The rows with a spike.

    @classmethod
    @lru_cache(maxsize=128)  # Every form is scored on the same groups.
    def of(cls, group: Group) -> "Trace":
        name = next((name for name in TIME_NAMES if name in group), None)
        times = np.array(group[name]) if name else np.arange(len(group), dtype=float)
        if times.dtype != float or len(times) < 2 or not 0 < np.diff(times).min() < math.inf:
            raise InputError(
                f"The trace {group.label!r} needs two or more rows, with times that increase. "
                "Sort its rows, and give each trace a group of its own with --group-by."
            )
        return cls(group.X, times, np.flatnonzero(group.y > 0))

    @cached_property
    def spikes(self) -> Array:
        return self.times[self.fired]

    @cached_property
    def durations(self) -> Array:
        return np.diff(self.times, append=2 * self.times[-1] - self.times[-2])

    @property
    def mean_interval(self) -> float:
        return float(self.times[-1] - self.times[0]) / max(len(self.fired), 1)

    @cached_property
    def stretches(self) -> tuple[Indices, Array, Array]:
        """The edges of runs of rows with the same inputs and duration, with those durations and inputs."""
        is_even = np.abs(np.diff(self.durations)) < 1e-6 * self.durations[1:]
        goes_on = is_even & (self.X[1:] == self.X[:-1]).all(axis=1)
        edges = np.flatnonzero(np.concatenate([[True], ~goes_on, [True]]))
        return edges, np.add.reduceat(self.durations, edges[:-1]) / np.diff(edges), self.X[edges[:-1]]

    @cached_property
    def bins(self) -> Bins:
        of_rows = _bin_of_each(self.X, max(len(self.fired) // _SPIKES_A_BIN, _FEWEST_BINS))
        seconds = np.bincount(of_rows, self.durations).astype(float)
        X = np.array([np.bincount(of_rows, x * self.durations) / seconds for x in self.X.T])
        rates = np.bincount(of_rows[self.fired], minlength=len(seconds)) / seconds
        visits = np.bincount(of_rows[np.append(True, np.diff(of_rows) != 0)])
        # Weights from a bin's own count would favour the low ones, so its neighbours have a say.
        around = np.pad(rates, 1, mode="edge")
        each = np.maximum((around[:-2] + rates + around[2:]) / 3 * seconds, 0.5) / visits
        # Intervals that vary add up, and a visit's ends cut an interval. Short visits are Poisson's.
        variation = self._variation**2
        variance = visits * (variation * each + max(1 - variation, 0) * -np.expm1(-6 * each) / 6)
        return Bins(of_rows, X.T.reshape(len(seconds), -1), rates, np.sqrt(variance) / seconds, seconds)

    @property
    def _variation(self) -> float:
        """The intervals' coefficient of variation, from neighbours, so that changes of rate hardly count."""
        intervals = np.diff(self.spikes)
        contrasts = np.abs(np.diff(intervals)) / (intervals[1:] + intervals[:-1])
        return float(2.1 * np.median(contrasts)) if len(contrasts) > 2 else 1.0

    def independent_spikes(self, rates: Array) -> float:
        """How many of its spikes err independently. Very few do, if one late spike delays the rest."""
        lags = (np.maximum(rates, 0) * self.durations).cumsum()[self.fired] - np.arange(len(self.fired))
        if len(lags) <= _FEWEST_INDEPENDENT or not np.ptp(lags) > 0:
            return max(len(lags), 1)
        lags -= lags.mean()
        carried = max(lags[1:] @ lags[:-1] / (lags @ lags), 0)
        return float(max(len(lags) * (1 - carried) / (1 + carried), _FEWEST_INDEPENDENT))


def mean_rates(traces: list[Trace]) -> Sample:
    """The least-squares problem that stands in for a spike distance."""
    _, X, rates, errors, _ = map(np.concatenate, zip(*(trace.bins for trace in traces), strict=True))
    return Sample(X, rates, np.cumsum([0, *(len(trace.bins.rates) for trace in traces)]), errors**-2.0)


def _bin_of_each(X: Array, wanted: int) -> Indices:
    values, ranks = (
        zip(*(np.unique(x, return_inverse=True) for x in X.T), strict=True) if X.size else ((), ())
    )
    continuous = sum(len(each) > _BINS for each in values)
    room = min(wanted * 4 ** (continuous - 1), _BINS) / math.prod(
        len(each) for each in values if len(each) <= _BINS
    )
    cuts = max(round(room ** (1 / max(continuous, 1))), 3)
    bins = np.zeros(len(X), np.int64)
    for each, rank in zip(values, ranks, strict=True):
        level = rank * cuts // len(each) if len(each) > _BINS else rank
        bins = np.unique(bins * (level.max() + 1) + level, return_inverse=True)[1]
    return bins
