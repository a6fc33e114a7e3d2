"""Groups of rows, laid out for the engine."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from wheeler.fitting.kernels.pack import WIDTH
from wheeler.forms import Array

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Rows:
    """Each group's rows are shuffled, so that its first few are a fair sample, and padded to whole packs."""

    columns: Array  # The inputs, the target, and the root of the weight divided by that of `scale`.
    spans: Indices  # Per group: its first row, and how many it has.
    scale: Array  # Per group: the weighted sum of squares of the target, which the engine sees as 1.
    total: Array  # Per group: the weighted sum of squares about the mean.

    @classmethod
    def pack(cls, X: Array, y: Array, offsets: Indices, weights: Array | None = None) -> "Rows":
        """Group i is rows offsets[i]:offsets[i + 1]. Weights multiply squared residuals."""
        starts, sizes = offsets[:-1], np.diff(offsets)
        padded = -(-sizes // WIDTH) * WIDTH
        firsts = np.cumsum(padded) - padded
        source, is_real = np.empty(padded.sum(), np.int64), np.empty(padded.sum(), bool)
        for size in np.unique(sizes):
            order, alike = _shuffled(int(size)), sizes == size
            places = firsts[alike, None] + np.arange(len(order))
            source[places], is_real[places] = starts[alike, None] + order, np.arange(len(order)) < size

        columns = np.empty((X.shape[1] + 2, len(source)))
        for column, values in zip(columns, [*X.T, y], strict=False):
            np.take(values, source, out=column)
        target, weight = columns[-2], is_real * (1.0 if weights is None else weights[source])
        mean = np.add.reduceat(weight * target, firsts) / np.maximum(np.add.reduceat(weight, firsts), 1e-300)
        total = np.add.reduceat(weight * (target - np.repeat(mean, padded)) ** 2, firsts)
        scale = np.add.reduceat(weight * target**2, firsts)
        scale[scale == 0] = 1.0
        columns[-1] = np.sqrt(weight / np.repeat(scale, padded))
        return cls(columns, np.stack([firsts, sizes], axis=1), scale, total)

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, groups: Indices | slice) -> "Rows":
        return replace(self, spans=self.spans[groups], scale=self.scale[groups], total=self.total[groups])

    def pooled(self) -> "Rows":
        """All these groups' rows as one group."""
        ends = np.cumsum(self.sizes)
        places = np.arange(ends[-1]) + np.repeat(self.spans[:, 0] - ends + self.sizes, self.sizes)
        *inputs, y, root_weight = self.columns[:, places]
        weights = root_weight**2 * np.repeat(self.scale, self.sizes)
        return Rows.pack(np.reshape(inputs, (-1, len(y))).T, y, np.array([0, len(y)]), weights)

    @property
    def sizes(self) -> Indices:
        return self.spans[:, 1]


@lru_cache(maxsize=64)
def _shuffled(size: int) -> Indices:
    """Padding repeats real rows, at no weight, so it is finite wherever they are."""
    return np.resize(np.random.default_rng(size).permutation(size), -(-size // WIDTH) * WIDTH)
