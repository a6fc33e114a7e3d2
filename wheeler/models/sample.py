"""Measurements in groups, as plain arrays."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wheeler.data import Dataset
from wheeler.data.columns import Sides
from wheeler.forms import Array

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

EXACT = 1e-20  # A fit that leaves less than this share of the variance unexplained is exact.
ROUNDING = 1e-26  # Of a group's sum of squares: what float64 cannot resolve.
_TIME = re.compile(r"t|time(_\w+|stamp)?|date|(second|minute|hour|day|week|month|year)s?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Sample:
    """What a model is fitted to. Group i is rows `offsets[i]` up to `offsets[i + 1]`."""

    X: Array
    y: Array
    offsets: Indices
    precision: Array | None = None  # 1/sigma**2 for each row, if that is known up to a factor.
    clocks: Mapping[str, Array] = field(default_factory=dict)  # Columns along which noise may drift, by name.
    series: Indices | None = None  # Which column each row measures, if a system has several.
    censored: Sides | None = None  # Where it is not 0, `y` is a limit, and the value lies on that side of it.

    @classmethod
    def of(cls, data: Dataset) -> "Sample":
        precision = None if data.sigma is None else data.sigma**-2.0
        if timing := data.schema.timing:
            times, series, _ = data.X.T
            # On this clock the series come one after another, so that a row's neighbours are of its own.
            clock = {data.inputs[0]: times + 2 * series * (np.ptp(times) or 1)}
            several = series.astype(np.int64) if len(timing.measured) > 1 else None
            return cls(data.X, data.y, data.offsets, precision, clock, several)
        clocks = dict(zip(data.inputs, data.X.T, strict=True))
        for name, symbol in data.table.symbols.items():
            if name not in (*clocks, data.target, *data.schema.group_by) and _TIME.fullmatch(symbol):
                times = data.whole()[name]
                if times.dtype == float and np.isfinite(times).all():
                    clocks[name] = times
        return cls(data.X, data.y, data.offsets, precision, clocks, censored=data.censored)

    @classmethod
    def single(cls, X: Array, y: Array, precision: Array | None = None) -> "Sample":
        return cls(X, y, np.array([0, len(y)]), precision)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> Indices:
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def is_measured(self) -> Mask:
        """By row: whether it is not censored."""
        return np.broadcast_to(True, len(self.y)) if self.censored is None else self.censored == 0

    @cached_property
    def measured(self) -> Indices:
        """How many of each group's rows are not censored."""
        if self.censored is None:
            return self.sizes
        return np.add.reduceat(self.is_measured, self.offsets[:-1], dtype=np.int64)

    @cached_property
    def owners(self) -> Indices:
        """Each row's group."""
        return self.each(np.arange(len(self)))

    @cached_property
    def weights(self) -> Array:
        return np.broadcast_to(1.0, len(self.y)) if self.precision is None else self.precision

    @cached_property
    def scale(self) -> Array:
        """Each group's weighted sum of squares about zero, or 1 if that is 0."""
        scale = self.sums(self.weights * self.y**2)
        return scale + (scale == 0)

    @cached_property
    def total(self) -> Array:
        """Each group's weighted sum of squares about its mean, or about that of each series."""
        if self.series is not None:
            cells = self.owners * (self.series.max() + 1) + self.series
            sums, weights = (
                np.bincount(cells, each)[cells] for each in (self.weights * self.y, self.weights)
            )
            return self.sums(self.weights * (self.y - sums / np.maximum(weights, 1e-300)) ** 2)
        return self.sums(self.weights * (self.y - self.each(self.means(self.y, self.weights))) ** 2)

    @cached_property
    def least_loss(self) -> Array:
        """Each group's floor under a sum of squares, so that rounding cannot choose among exact fits."""
        return np.maximum(EXACT * self.total, ROUNDING * self.scale)

    @cached_property
    def is_flat(self) -> Mask:
        return self.total <= 100 * ROUNDING * self.scale

    @cached_property
    def magnitude(self) -> Array:
        """Each group's root mean square, or 1 if that is 0."""
        squares = self.means(self.y**2)
        return np.sqrt(squares + (squares == 0))

    @cached_property
    def smallest(self) -> Array:
        """The size of each group's smallest measurement that is not 0."""
        sizes = np.where(self.y == 0, np.inf, np.abs(self.y))
        return np.minimum(np.minimum.reduceat(sizes, self.offsets[:-1]), self.magnitude)

    @cached_property
    def replicates(self) -> Indices | None:
        """A number for each row, the same for rows of a group that have equal inputs. None if no two do."""
        mixed = (self.X / np.abs(self.X).max(axis=0).clip(1e-300)) @ np.pi ** -np.arange(self.X.shape[1])
        if np.diff(np.sort(mixed)).all():
            return None
        order = self.sorted_rows(mixed, np.zeros(0, np.int64))
        is_new = np.append(True, (self.X[order[1:]] != self.X[order[:-1]]).any(axis=1))
        is_new[self.offsets[:-1]] = True
        if is_new.all():
            return None
        numbers = np.empty(len(order), np.int64)
        numbers[order] = is_new.cumsum() - 1
        return numbers

    def sequence(self, clock: str) -> tuple[Indices, Mask]:
        """The rows in order of a clock, and whether each comes after the one before, in the same group."""
        times = self.clocks.get(clock, np.zeros(len(self.y)))
        order = self.sorted_rows(times)
        linked = np.append(False, np.diff(times[order]) > 0)
        linked[self.offsets[:-1]] = False
        return order, linked

    def sums(self, by_row: Array) -> Array:
        return np.add.reduceat(by_row, self.offsets[:-1])

    def means(self, by_row: Array, weights: Array | None = None) -> Array:
        if weights is None:
            return self.sums(by_row) / self.sizes
        return self.sums(weights * by_row) / np.maximum(self.sums(weights), 1e-300)

    def medians(self, by_row: Array) -> Array:
        order = self.sorted_rows(by_row, np.zeros(0, np.int64))
        return by_row[order[self.offsets[:-1] + self.sizes // 2]]

    def each(self, by_group: np.ndarray) -> np.ndarray:
        """A group's value for each of its rows."""
        return by_group.repeat(self.sizes, axis=0)

    @np.errstate(all="ignore")
    def sorted_rows(self, key: Array, places: Indices | None = None) -> Indices:
        """Each group's rows by rising key. Their values settle ties, and not their places in the file.

        Settling is the dear part, so a caller that reads only some `places` of the result may name them.
        """
        order = np.empty(len(key), np.int64)
        for size in set(self.sizes.tolist()):
            firsts = self.offsets[:-1][self.sizes == size, None]
            block = np.s_[:] if size * len(firsts) == len(key) else (firsts + np.arange(size)).ravel()
            order[block] = (firsts + key[block].reshape(-1, size).argsort(axis=1)).ravel()
        keys = key[order]
        is_new = np.append(True, keys[1:] != keys[:-1])
        is_new[self.offsets[:-1]] = True
        runs = is_new.cumsum()
        is_open = np.bincount(runs) > 1
        if places is not None:
            is_open &= np.bincount(runs[places].ravel(), minlength=len(is_open)) > 0
        if len(tied := np.flatnonzero(is_open[runs])):
            rows, sizes = order[tied], np.maximum.reduceat(np.abs(self.X), self.offsets[:-1]).clip(1e-300)
            y, runs = self.y[rows], is_new[tied].cumsum() - 1
            largest = np.maximum.reduceat(np.abs(y), np.flatnonzero(is_new[tied])).clip(1e-300)
            mixed = (self.X[rows] / sizes[self.owners[rows]]).sum(axis=1) + np.pi / 4 * y / largest[runs]
            # One key sorts far faster than several. Single precision hides what other units would round.
            bits = np.float32(mixed).view(np.int32).astype(np.int64)
            order[tied] = rows[((runs << 32) + np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)).argsort()]
        return order

    @cached_property
    def ranking(self) -> Indices:
        """The groups in an order that follows from their values, and not from their labels or places."""
        if len(self) == 1:
            return np.zeros(1, np.int64)
        # Single precision hides the rounding that the order of the rows leaves in a sum.
        keys = self.sums(self.y) / np.sqrt(self.scale), np.log(self.scale), self.total / self.scale
        return np.lexsort(np.array(keys, np.float32))

    def representatives(self, count: int, among: Mask | None = None) -> Indices:
        """Up to so many groups, spread evenly over the ranking."""
        ranking = self.ranking if among is None else self.ranking[among[self.ranking]]
        return ranking[evenly_spread(len(ranking), count)]

    def rows_of(self, groups: Indices) -> Indices:
        sizes = self.sizes[groups]
        return np.arange(sizes.sum()) + (self.offsets[groups] - sizes.cumsum() + sizes).repeat(sizes)

    def take(self, groups: Indices) -> "Sample":
        rows, offsets = self.rows_of(groups), np.append(0, self.sizes[groups].cumsum())
        precision = None if self.precision is None else self.precision[rows]
        clocks = {name: times[rows] for name, times in self.clocks.items()}
        series = None if self.series is None else self.series[rows]
        censored = None if self.censored is None else self.censored[rows]
        return Sample(self.X[rows], self.y[rows], offsets, precision, clocks, series, censored)

    def measurements(self) -> "Sample":
        """The sample without its censored rows. Each group must have a measured one."""
        if self.censored is None:
            return self
        singly = replace(self, offsets=np.arange(len(self.y) + 1)).take(np.flatnonzero(self.is_measured))
        return replace(singly, offsets=np.append(0, self.measured.cumsum()), censored=None)

    @cached_property
    def disregarding_limits(self) -> "Sample":
        """The sample for plain least squares, in which a censored row stays with next to no weight."""
        if self.censored is None:
            return self
        return replace(self, precision=self.weights * np.where(self.is_measured, 1, 1e-12), censored=None)

    def pooled(self) -> "Sample":
        """All rows as one group."""
        return replace(Sample.single(self.X, self.y, self.precision), censored=self.censored)


def evenly_spread(length: int, count: int) -> Indices:
    """The middles of up to `count` equal parts of range(length)."""
    count = min(count, length)
    return (2 * np.arange(count) + 1) * length // (2 * count)
