"""What the groups' rows say before a system is fitted to them: the sizes of things, and so where to start."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wheeler.data.courses import COURSE, SERIES, TIME
from wheeler.fitting.dynamics.sizes import log_sizes
from wheeler.forms import Array
from wheeler.forms.system import System, start_of
from wheeler.models.sample import Indices, Mask, Sample

_SIGNED, _NEGATIVE = 0.3, 0.4  # So many of the wider draws have about so many negative constants.


@dataclass(frozen=True, eq=False)
class Survey:
    """Each group's rows are in order of time. Use it under `np.errstate`."""

    system: System
    sample: Sample

    def drawn(self, groups: Indices, scatter: float, rng: np.random.Generator) -> Array:
        """Constants of about their natural sizes, within so many nats, and measured starts."""
        known, count = self._known_sizes[groups], len(groups)
        # The time that things take is from the whole record down to a few rows.
        quickest = np.log(self.sample.sizes[groups] / len(self.system.measured)).clip(2) * max(scatter, 1)
        known[:, 1] -= quickest * (rng.uniform(0, 0.8, count) if scatter else 0.4)
        sizes = known @ self._log_sizes.T
        theta = np.exp(sizes + scatter * rng.normal(size=sizes.shape))
        is_negative = (rng.random((count, 1)) < _SIGNED * (scatter > 1)) & (
            rng.random(sizes.shape) < _NEGATIVE
        )
        return self.with_own_starts(groups, np.where(is_negative, -theta, theta))

    def with_own_starts(self, groups: Indices, theta: Array) -> Array:
        """Each measured state starts at its first measurement."""
        first = self._first_values[groups]
        return np.where(np.isnan(first), theta, first)

    @cached_property
    def total(self) -> Array:
        """Each group's sum of squares about the means of its series."""
        deviations = self.sample.y - self._means(self.sample.y).ravel()[self._cells]
        return self.sample.sums(self.sample.weights * deviations**2) + 1e-12

    def correlation(self, predicted: Array) -> Array:
        """By group: of each residual with the one before it in its series."""
        sample = self.sample
        residuals = ((sample.y - predicted) * np.sqrt(sample.weights))[self._by_cell]
        return sample.sums(residuals * np.roll(residuals, 1) * self._is_following) / sample.sums(residuals**2)

    @cached_property
    def _cells(self) -> Indices:
        """By row: a number for its group and series."""
        return self.sample.owners * len(self.system.measured) + self.sample.X[:, SERIES].astype(np.int64)

    @cached_property
    def _by_cell(self) -> Indices:
        return np.argsort(self._cells, kind="stable")

    @cached_property
    def _is_following(self) -> Mask:
        return np.diff(self._cells[self._by_cell], prepend=-1) == 0

    @cached_property
    def _measurements(self) -> Array:
        return self.sample.y * self.system.units_of(self.sample.X[:, SERIES])

    def _means(self, by_row: Array) -> Array:
        """(groups, series). NaN where a group has no rows of a series."""
        shape, weights = (len(self.sample), len(self.system.measured)), self.sample.weights
        sums, counts = (
            np.bincount(self._cells, each, np.prod(shape)) for each in (by_row * weights, weights)
        )
        return (sums / counts).reshape(shape)

    @cached_property
    def _first_values(self) -> Array:
        """(groups, constants). NaN but for the starts of measured states."""
        system, rows = self.system, self._by_cell[~self._is_following]
        first = np.full((len(self.sample), len(system.measured) + 1), np.nan)
        first[np.divmod(self._cells[rows], len(system.measured))] = self._measurements[rows]
        series = {start_of(name): place for place, name in enumerate(system.measured)}
        return first[:, [series.get(name, -1) for name in system.constants]]

    @cached_property
    def _courses(self) -> tuple[Array, Array, Array]:
        """Of each group's first course: when it begins, its largest drivers, and its largest doses."""
        assert self.system.flow
        (knots, spans), sample = self.system.flow.knots(self.system), self.sample
        courses = sample.X[sample.offsets[:-1], COURSE].astype(np.int64)
        largest = np.maximum.reduceat(np.abs(knots), spans[:, 0])[courses]
        drivers, doses = largest[:, 1 : len(self.system.inputs)], largest[:, -len(self.system.rates) :]
        return knots[spans[courses, 0], 0], drivers, doses

    @cached_property
    def _log_sizes(self) -> Array:
        return log_sizes(self.system, np.compress(self._courses[2].any(axis=0), self.system.states).tolist())

    @cached_property
    def _known_sizes(self) -> Array:
        """By group, as `log_sizes` takes them. A size that a group lacks is the others' median."""
        sample, (begun, drivers, doses) = self.sample, self._courses
        span = np.maximum.reduceat(sample.X[:, TIME], sample.offsets[:-1]) - begun
        series, unit = np.sqrt(self._means(self._measurements**2)), np.exp(np.ones(len(sample)))
        sizes = np.log(np.column_stack([unit, span, span, drivers, series, doses[:, doses.any(axis=0)]]))
        typical = np.ma.median(np.ma.masked_invalid(sizes), axis=0).filled(0.0)
        return np.where(np.isfinite(sizes), sizes, typical)
