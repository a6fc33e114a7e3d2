"""A sum of terms, fitted to the weak form of one state's equation."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from wheeler.forms import Array, Node
from wheeler.forms.graph import add, constant, multiply, substitute
from wheeler.proposers.rates.balance import Balance
from wheeler.proposers.rates.kernels import orthogonalise
from wheeler.proposers.rates.terms import Term

_STEPS, _SETTLED = 10, 0.3  # The second is in nats.
_SCATTER = (
    0.15  # In their units: how far inner constants stray from the other groups', unless the data insists.
)
_HOPE = 8  # The most that a descent may still gain, as a multiple of what its next step promises.
_LONGEST_STEP, _NUDGE = 0.8, 1e-5


class Part(NamedTuple):
    """A term with values for its inner constants: (groups, constants)."""

    term: Term
    inner: Array


@dataclass(frozen=True, eq=False)
class Regression:
    """Its constants are the terms' coefficients, and then their inner constants."""

    parts: tuple[Part, ...]
    theta: Array  # (groups, constants)
    columns: Array  # (groups, constants + 1, intervals): the Jacobian, and then the residuals.
    remainder: Array  # Of those for the inner constants and the residuals: what the terms cannot make up for.

    @cached_property
    def squares(self) -> Array:
        return (self.columns[:, -1] ** 2).sum(axis=1)

    def moved(self, inner: Array) -> list[Part]:
        """The parts with other inner constants."""
        ends = itertools.accumulate(len(term.names) for term, _ in self.parts)
        return [
            Part(t, inner[:, end - len(t.names) : end]) for (t, _), end in zip(self.parts, ends, strict=True)
        ]

    def graph(self, names: Sequence[str]) -> Node:
        """With these names for its constants."""
        inner, terms = iter(names[len(self.parts) :]), []
        for name, (term, _) in zip(names, self.parts, strict=False):
            terms.append(
                multiply(
                    constant(name), substitute(term.graph, {old: constant(next(inner)) for old in term.names})
                )
            )
        return add(*terms)

    def rate(self, values: Mapping[str, Array]) -> Array:
        total = np.zeros(next(iter(values.values())).shape)
        for index, (term, inner) in enumerate(self.parts):
            total += self.theta[:, index, None] * term.at(values, inner)
        return total


class Regressor:
    """Fits by variable projection: for any inner constants, the coefficients follow by linear algebra."""

    def __init__(self, balance: Balance, values: Mapping[str, Array]):
        self.balance, self._values = balance, values
        self._operator = np.ascontiguousarray(balance.operator.transpose(0, 2, 1))
        self._fixed: dict[Term, Array] = {}

    def integrals(self, at_nodes: Array) -> Array:
        """From (functions, groups, nodes) to (groups, functions, intervals)."""
        return at_nodes.transpose(1, 0, 2) @ self._operator

    def fit(self, parts: Sequence[Part], goal: float = np.inf) -> Regression | None:
        """None if some term is not finite. It stops short once the `goal`, in nats, is out of reach."""
        best, damping = self.at(parts), 1e-2
        if best is None or not any(part.term.names for part in parts):
            return best
        units = np.concatenate([part.term.units for part in parts])
        loss = self._loss(best, units)
        for _ in range(_STEPS):
            step, promise = self._step(best, units, damping)
            if not promise > max(_SETTLED, (loss - goal) / _HOPE):
                break
            inner = best.theta[:, len(parts) :]
            moved = np.where(units, inner + units * step, inner * np.exp(step))
            tried = self.at(best.moved(moved))
            if tried and (new := self._loss(tried, units)) < loss:
                best, loss, damping = tried, new, damping / 5
            else:
                damping = 10 * damping + promise
        return best

    def at(self, parts: Sequence[Part]) -> Regression | None:
        """With the inner constants as they are."""
        blocks, count = [self._columns(part) for part in parts], len(parts)
        linear, slopes = [block[:, :1] for block in blocks], [block[:, 1:] for block in blocks]
        columns = np.concatenate([*linear, *slopes, self.balance.change[:, None]], axis=1)
        remainder, outer = columns.copy(), np.zeros((len(columns), count))
        orthogonalise(remainder, count, outer)
        gains = outer.repeat([len(part.term.names) for part in parts], axis=1)[:, :, None]
        columns[:, count:-1] *= gains
        remainder[:, count:-1] *= gains
        columns[:, -1] = remainder[:, -1]
        theta = np.concatenate([outer, *(part.inner for part in parts)], axis=1)
        is_finite = np.isfinite(remainder.sum() + theta.sum())
        return Regression(tuple(parts), theta, columns, remainder[:, count:]) if is_finite else None

    def _columns(self, part: Part) -> Array:
        """The term's integrals, and their derivatives by its inner constants."""
        term, inner = part
        if not term.names:
            if term not in self._fixed:
                self._fixed[term] = self.integrals(term.at(self._values, inner)[None])
            return self._fixed[term]
        nudges = _NUDGE * np.where(term.units, term.units, inner)
        shifts = np.eye(len(term.names) + 1)[:, None, 1:] * nudges
        block = self.integrals(term.at(self._values, inner + shifts))
        block[:, 1:] = (block[:, 1:] - block[:, :1]) / nudges[:, :, None]
        return block

    def _loss(self, fitted: Regression, units: Array) -> float:
        return float(
            self.balance.nats(fitted.squares) + (_strays(fitted, units) ** 2).sum() / (2 * _SCATTER**2)
        )

    def _step(self, fitted: Regression, units: Array, damping: float) -> tuple[Array, float]:
        """For the inner constants of all groups together, in their units; and the nats that it promises."""
        groups, inner = len(fitted.theta), fitted.theta[:, len(fitted.parts) :]
        scales = np.column_stack([np.where(units, units, inner), np.ones(groups)])
        scales /= np.sqrt(np.maximum(fitted.squares / self.balance.counts, 1))[:, None]
        rest = fitted.remainder * scales[:, :, None]
        gram = rest @ rest.transpose(0, 2, 1)
        pull = (gram[:, :-1, -1] - _strays(fitted, units) / _SCATTER**2).ravel()
        curvature = _prior(groups, len(units)).copy()
        curvature[range(groups), :, range(groups)] += gram[:, :-1, :-1] * (1 + 1e-12 * np.eye(len(units)))
        curvature = curvature.reshape(len(pull), -1)
        step = np.linalg.solve(curvature + damping * np.eye(len(pull)), pull)
        step *= min(1, _LONGEST_STEP / np.abs(step).max(initial=1e-300))
        return step.reshape(groups, -1), float(step @ pull - step @ curvature @ step / 2)


@cache
def _prior(groups: int, size: int) -> Array:
    """The curvature of the penalty on straying."""
    return np.einsum("gh,ij->gihj", (np.eye(groups) - 1 / groups) / _SCATTER**2, np.eye(size))


def _strays(fitted: Regression, units: Array) -> Array:
    inner = fitted.theta[:, len(fitted.parts) :]
    places = np.where(units, inner / units, np.log(inner))
    return places - places.mean(axis=0)
