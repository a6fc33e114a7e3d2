"""A sum of terms, fitted to the weak form of one state's equation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wheeler.forms import Array
from wheeler.proposers.rates.balance import Balance
from wheeler.proposers.rates.terms import Term

_STEPS, _SETTLED = 10, 0.3  # The second is in nats.
_SCATTER = (
    0.15  # In their units: how far inner constants stray from the other groups', unless the data insists.
)
_LONGEST_STEP, _NUDGE = 0.8, 1e-5


class Part(NamedTuple):
    """A term with values for its inner constants: (groups, constants)."""

    term: Term
    inner: Array


@dataclass(frozen=True, eq=False)
class Regression:
    """Its constants are the terms' coefficients, and then their inner constants."""

    parts: tuple[Part, ...]
    outer: Array  # (groups, terms)
    columns: Array  # (groups, constants + 1, intervals): the Jacobian, and then the residuals.

    @property
    def theta(self) -> Array:
        return np.hstack([self.outer, *(part.inner for part in self.parts)])

    @property
    def squares(self) -> Array:
        return (self.columns[:, -1] ** 2).sum(axis=1)

    def rate(self, values: Mapping[str, Array]) -> Array:
        terms = (
            c[:, None] * part.term.at(values, part.inner)
            for c, part in zip(self.outer.T, self.parts, strict=True)
        )
        return sum(terms, np.zeros(next(iter(values.values())).shape))


class Regressor:
    """Fits by variable projection: for any inner constants, the coefficients follow by linear algebra."""

    def __init__(self, balance: Balance, values: Mapping[str, Array]):
        self.balance, self._values = balance, values
        self._operator = np.ascontiguousarray(balance.operator.transpose(0, 2, 1))
        self._fixed: dict[Term, Array] = {}

    def integrals(self, at_nodes: Array) -> Array:
        """From (functions, groups, nodes) to (groups, functions, intervals)."""
        return at_nodes.transpose(1, 0, 2) @ self._operator

    def fit(self, parts: Sequence[Part]) -> Regression | None:
        """None if some term is not finite."""
        best, damping = self._at(parts), 1e-2
        if best is None or not any(part.term.names for part in parts):
            return best
        units = np.concatenate([part.term.units for part in parts])
        loss = self._loss(best, units)
        for _ in range(_STEPS):
            step, promise = self._step(best, units, damping)
            if not promise > _SETTLED:
                break
            inner = best.theta[:, len(parts) :]
            moved = np.where(units, inner + units * step, inner * np.exp(step))
            ends = np.cumsum([len(part.term.names) for part in parts])
            tried = self._at(list(map(Part, (part.term for part in parts), np.split(moved, ends, axis=1))))
            if tried and (new := self._loss(tried, units)) < loss:
                best, loss, damping = tried, new, damping / 5
            else:
                damping = 10 * damping + promise
        return best

    def _at(self, parts: Sequence[Part]) -> Regression | None:
        change = self.balance.change[:, None]
        blocks = [self._columns(part) for part in parts]
        linear = np.concatenate([change[:, :0], *(block[:, :1] for block in blocks)], axis=1)
        lengths = np.sqrt((linear**2).sum(axis=2, keepdims=True)) + 1e-300
        unit = linear / lengths
        if not all(np.isfinite(each).all() for each in (lengths, *blocks)):
            return None
        gram = unit @ unit.transpose(0, 2, 1) + 1e-13 * np.eye(len(parts))
        outer = np.linalg.solve(gram, unit @ change.transpose(0, 2, 1)) / lengths
        slopes = [block[:, 1:] * outer[:, index, None] for index, block in enumerate(blocks)]
        residuals = change - outer.transpose(0, 2, 1) @ linear
        return Regression(tuple(parts), outer[:, :, 0], np.concatenate([linear, *slopes, residuals], axis=1))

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
        count, groups = len(fitted.parts), len(fitted.outer)
        linear, rest = fitted.columns[:, :count], fitted.columns[:, count:].copy()
        rest[:, :-1] *= np.where(units, units, fitted.theta[:, count:])[:, :, None]
        basis = np.linalg.qr(linear.transpose(0, 2, 1))[0]
        rest -= rest @ basis @ basis.transpose(0, 2, 1)
        gram = (
            rest
            @ rest.transpose(0, 2, 1)
            / np.maximum(fitted.squares / self.balance.counts, 1)[:, None, None]
        )
        pull = (gram[:, :-1, -1] - _strays(fitted, units) / _SCATTER**2).ravel()
        curvature = np.einsum("gh,gij->gihj", np.eye(groups), gram[:, :-1, :-1])
        curvature += np.einsum("gh,ij->gihj", (np.eye(groups) - 1 / groups) / _SCATTER**2, np.eye(len(units)))
        curvature = curvature.reshape(len(pull), -1)
        step = np.linalg.solve(curvature + np.diag(damping + 1e-12 * np.diag(curvature)), pull)
        step *= min(1, _LONGEST_STEP / np.abs(step).max(initial=1e-300))
        return step.reshape(groups, -1), float(step @ pull - step @ curvature @ step / 2)


def _strays(fitted: Regression, units: Array) -> Array:
    inner = fitted.theta[:, len(fitted.parts) :]
    places = np.where(units, inner / units, np.log(inner))
    return places - places.mean(axis=0)
