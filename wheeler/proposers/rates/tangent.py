"""The screen again, linearised about the trajectories of a fitted system in place of splines.

Splines leave each state free of the others' equations, and so lose much of what the data says, such as the
period of a cycle. Here a change in one rate is carried through the whole system to every measurement.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import expm

from wheeler.data.courses import COURSE, SERIES, TIME
from wheeler.forms import Array, Form
from wheeler.forms.jacobian import jacobian_at
from wheeler.forms.system import System
from wheeler.models.sample import Indices
from wheeler.proposers.rates.balance import Balance
from wheeler.proposers.rates.drafts import Draft
from wheeler.proposers.rates.sketch import Sketch
from wheeler.proposers.rates.trial import Ground

_CELLS, _DIRECTIONS = 160, 40  # Of a course, in each of which a rate is level; and those that the data sees.


@dataclass(frozen=True, eq=False)
class Tangent:
    """A system whose states are all measured, in the sketch's groups. Use it under `np.errstate`."""

    draft: Draft
    sketch: Sketch
    ground: Ground

    @cached_property
    def values(self) -> dict[str, Array]:
        """Each state and input in the middle of each cell: (groups, cells)."""
        sketch, system, tables = self.sketch, replace(self._system, units=()), []
        for group, edges in zip(sketch.groups, self._edges, strict=True):
            times, course = (edges[1:] + edges[:-1]) / 2, self._X(group)[0, COURSE]
            X = np.array([(time, series, course) for time in times for series in range(len(sketch.states))])
            states = system.predict(X, self.draft.theta[group]).reshape(len(times), -1)
            tables.append(np.column_stack([states, times, sketch.drivers_at(group, times)]))
        return dict(zip(sketch.values, np.array(tables).transpose(2, 0, 1).copy(), strict=True))

    def balance(self, state: str) -> Balance | None:
        """With the starts, and the other rates' constants, free to follow. None if the system runs away."""
        if not all(np.isfinite(each).all() for parts in self._responses for each in parts):
            return None
        own, count = self.sketch.states.index(state), len(self.sketch.groups)
        operator, change = np.zeros((count, _DIRECTIONS, _CELLS)), np.zeros((count, _DIRECTIONS))
        counts = np.ones(count)
        for index, (by_start, by_rate, residuals) in enumerate(self._responses):
            others = (by_rate[j] @ slopes[index] for j, slopes in enumerate(self._by_constant) if j != own)
            followers = np.linalg.qr(np.hstack([by_start, *others]))[0]
            left = by_rate[own] - followers @ (followers.T @ by_rate[own])
            rate = self._forms[own].predict(self._table[index], self.draft.theta[self.sketch.groups[index]])
            # A state's own size weighs its cells, since a rate is seldom large where its state is small.
            sizes = np.abs(self.values[state][index]) + 1e-3 * np.abs(self.values[state][index]).mean()
            seen = np.linalg.svd(left * (sizes + 1e-300), full_matrices=False)[0]
            seen = seen[:, : max(min(_DIRECTIONS, len(residuals) - followers.shape[1]), 0)]
            operator[index, : seen.shape[1]] = seen.T @ left
            change[index, : seen.shape[1]] = seen.T @ (residuals + left @ rate)
            counts[index] = max(seen.shape[1], 1)
        return Balance(operator, change, counts)

    @cached_property
    def _system(self) -> System:
        return replace(self.draft.system, flow=self.ground.flow, units=self.ground.units)

    @cached_property
    def _forms(self) -> list[Form]:
        names, system = tuple(self.values), self._system
        return [Form(system.rates[state], names, order=system.constants) for state in self.sketch.states]

    @cached_property
    def _table(self) -> Array:
        return np.stack(list(self.values.values()), axis=-1)

    @cached_property
    def _edges(self) -> list[Array]:
        """Of each group's cells, from the beginning of its course. Where rows are dense, so are cells."""
        edges = []
        for X in map(self._X, self.sketch.groups):
            times = np.union1d(X[:, TIME], self.sketch.schedule.beginnings[int(X[0, COURSE])])
            edges.append(np.interp(np.linspace(0, len(times) - 1, _CELLS + 1), np.arange(len(times)), times))
        return edges

    @cached_property
    def _by_constant(self) -> list[Array]:
        """By state: the derivatives of its rate by the constants in it, as (groups, cells, constants)."""
        table, theta = self._table, self.draft.theta[self.sketch.groups].repeat(_CELLS, axis=0)
        slopes = []
        for form in self._forms:
            every = np.nan_to_num(jacobian_at(form, table.reshape(len(theta), -1), theta))
            own = every[:, np.isin(form.constants, form.graph.constants)]
            slopes.append(own.reshape(len(table), _CELLS, own.shape[1]))
        return slopes

    @cached_property
    def _responses(self) -> list[tuple[Array, Array, Array]]:
        """By group, in units of its noise: how its rows change with each start, and with each rate in each
        cell, as (states, rows, cells); and their residuals."""
        sample, system, count, responses = self.ground.sample, self._system, len(self._forms), []
        for index, group in enumerate(self.sketch.groups):
            rows, edges = self._rows(group), self._edges[index]
            X, roots = sample.X[rows], np.sqrt(sample.weights[rows])
            residuals = roots * (sample.y[rows] - system.predict(X, self.draft.theta[group]))
            noise = max(np.sqrt(np.mean(residuals**2)), 1e-6 * np.sqrt(sample.scale[group] / len(rows)))
            at_edges, series = self._propagated(index), X[:, SERIES].astype(int)
            place = np.interp(X[:, TIME], edges, np.arange(len(edges)))
            cell = place.astype(int).clip(max=_CELLS - 1)
            at_rows = (
                at_edges[cell, series] + (place - cell)[:, None] * np.diff(at_edges, axis=0)[cell, series]
            )
            at_rows *= (roots / system.units_of(series) / noise)[:, None]
            by_rate = at_rows[:, count:].reshape(len(rows), _CELLS, count).transpose(2, 0, 1)
            responses.append((at_rows[:, :count], by_rate, residuals / noise))
        return responses

    def _propagated(self, index: int) -> Array:
        """(edges, states, causes): the variational equation, solved exactly in each cell."""
        table, theta = self._table[index], self.draft.theta[self.sketch.groups[index]]
        count = len(self._forms)
        sizes = np.abs(table[:, :count]).max(axis=0) + 1e-300
        generators, here = np.zeros((_CELLS, 2 * count, 2 * count)), table[:, :count]
        for j, nudge in enumerate((1e-6 * (np.abs(here) + 1e-6 * sizes)).T):
            moved = table + nudge[:, None] * np.eye(table.shape[1])[j]
            for i, form in enumerate(self._forms):
                slope = (form.predict(moved, theta) - form.predict(table, theta)) / nudge
                generators[:, i, j] = np.nan_to_num(slope) * sizes[j] / sizes[i]
        lengths = np.diff(self._edges[index])[:, None, None]
        generators = (generators * lengths).clip(-1e6, 1e6) + np.eye(2 * count, k=count)
        steps = expm(generators)[:, :count] * sizes[:, None] / np.tile(sizes, 2)
        effects = np.zeros((_CELLS + 1, count, count * (_CELLS + 1)))
        effects[0, :, :count] = np.eye(count)
        for cell, (step, length) in enumerate(zip(steps, lengths, strict=True), 1):
            effects[cell] = step[:, :count] @ effects[cell - 1]
            effects[cell, :, count * cell : count * (cell + 1)] = step[:, count:] * length
        return effects

    def _rows(self, group: int) -> Indices:
        return self.ground.sample.rows_of(np.array([group]))

    def _X(self, group: int) -> Array:
        return self.ground.sample.X[self._rows(group)]
