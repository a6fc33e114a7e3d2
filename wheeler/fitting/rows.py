"""A sample's rows, laid out for the kernels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from wheeler.fitting.kernels.pack import WIDTH
from wheeler.forms import Array
from wheeler.models.sample import Indices, Sample

_PACKED: "WeakKeyDictionary[Sample, Rows]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Rows:
    """A sample's columns, packed for the kernels. Indexing picks some groups, and copies no rows.

    Groups lie in the order of the sample's ranking, so that the order of a file has no say in a fit. A
    group's rows are arranged so that its first few are a fair sample, and padded to whole packs.
    """

    columns: Array  # The inputs, the target, and the root of the weight divided by that of `scale`.
    source: Indices  # Per row: its place in the sample.
    groups: Indices  # Per group: its place in the sample.
    spans: Indices  # Per group: its first row, and how many it has.
    scale: Array  # Per group: the weighted sum of squares of the target, which the kernels see as 1.
    total: Array  # Per group: the weighted sum of squares about the mean.

    @classmethod
    def of(cls, sample: Sample) -> "Rows":
        if sample in _PACKED:
            return _PACKED[sample]
        sizes, ranking, by_target = sample.sizes, sample.ranking, sample.sorted_rows(sample.y)
        padded = -(-sizes[ranking] // WIDTH) * WIDTH
        spans = np.empty((len(sample), 2), np.int64)
        spans[ranking, 0], spans[:, 1] = padded.cumsum() - padded, sizes
        source = np.empty(padded.sum(), np.int64)
        columns = np.empty((sample.X.shape[1] + 2, len(source)))
        for size in set(sizes.tolist()):
            order, alike = _interleaved(size), sizes == size
            places = spans[alike, :1] + np.arange(len(order))
            source[places] = by_target[sample.offsets[:-1][alike, None] + order]
            columns[-1, places] = (np.arange(len(order)) < size) * sample.scale[alike, None] ** -0.5
        for column, values in zip(columns, [*sample.X.T, sample.y], strict=False):
            values.take(source, out=column)
        if sample.precision is not None:
            columns[-1] *= np.sqrt(sample.precision[source])
        _PACKED[sample] = cls(columns, source, np.arange(len(sample)), spans, sample.scale, sample.total)
        return _PACKED[sample]

    def weighted(self, weights: Array, sample: Sample) -> "Rows":
        """The same rows of `sample`, with its target and these weights."""
        other, columns = Sample(sample.X, sample.y, sample.offsets, weights), self.columns.copy()
        columns[-2] = sample.y[self.source]
        columns[-1] = (columns[-1] != 0) * np.sqrt(weights / sample.each(other.scale))[self.source]
        return Rows(
            columns, self.source, self.groups, self.spans, other.scale[self.groups], other.total[self.groups]
        )

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, some: Indices | slice) -> "Rows":
        return Rows(
            self.columns, self.source, self.groups[some], self.spans[some], self.scale[some], self.total[some]
        )

    @property
    def sizes(self) -> Indices:
        return self.spans[:, 1]

    def tables(self, most: int) -> Iterator[tuple[Indices, Array]]:
        """Groups of like size, and their first rows as (columns, groups, rows). Padding has no weight."""
        sizes = np.minimum(self.sizes, most)
        kinds = np.frexp(sizes - 1)[1]
        for kind in set(kinds.tolist()):
            alike = np.flatnonzero(kinds == kind)
            places, size = np.arange(sizes[alike].max()), sizes[alike, None]
            table = self.columns.take(self.spans[alike, :1] + np.minimum(places, size - 1), axis=1)
            table[-1] *= places < size
            yield alike, table

    @cached_property
    def ranked(self) -> tuple["Rows", Indices, Indices]:
        """These groups in the order of the ranking, the indices that put them so, and those that undo it."""
        order = self.spans[:, 0].argsort()
        return self[order], order, order.argsort()


@lru_cache(maxsize=64)
def _interleaved(size: int) -> Indices:
    """An order in which any first part is spread over the whole, as multiples of the golden ratio are.

    Padding repeats real rows, at no weight, so it is finite wherever they are.
    """
    order = ((0.5 + np.arange(size) * (5**0.5 - 1) / 2) % 1).argsort().argsort()
    return np.resize(order, -(-size // WIDTH) * WIDTH)
