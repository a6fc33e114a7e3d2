"""The few sums of terms that suit one state best, by a beam search that adds terms and drops them."""

import heapq
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from wheeler import tuning
from wheeler.forms import Array
from wheeler.forms.graph import input_names
from wheeler.proposers.rates.balance import Balance
from wheeler.proposers.rates.constraints import Outcome, Prices, Quadratic, Roles
from wheeler.proposers.rates.regression import Part, Regression, Regressor
from wheeler.proposers.rates.sketch import Sketch
from wheeler.proposers.rates.terms import Term

_MOST_TERMS, _MOST_CURVED = 9, 2  # In a rate; and those of them that have inner constants.
_EXTRA_TERMS = 2  # Beyond the best rate's. Two terms may help only together.
_ADDITIONS = 6  # Tried for a rate, of each kind: polynomial or fixed, and with inner constants.


@dataclass(frozen=True, eq=False)
class Rate:
    """A state's rate as the screen sees it."""

    regression: Regression
    outcome: Outcome  # With the constants shared that are worth sharing.
    cost: float  # Its misfit and its price, in nats.

    @property
    def terms(self) -> frozenset[Term]:
        return frozenset(part.term for part in self.regression.parts)


class Selection:
    """All the rates that have been tried for a state, under one whitening. Use it under `np.errstate`."""

    def __init__(
        self, sketch: Sketch, state: str, terms: Sequence[Term], prices: Prices, earlier: Sequence[Rate] = ()
    ):
        """The best of the `earlier` rates sets the whitening, and the search begins from all of them."""
        self._balance = Balance.of(sketch, state, earlier[0].regression.rate if earlier else None)
        self._regressor, self._prices, self._time = (
            Regressor(self._balance, sketch.values),
            prices,
            sketch.inputs[0],
        )
        self._terms, self._groups = terms, len(sketch.groups)
        blocks = [self._regressor.integrals(term.at(sketch.values, term.starts[:, None])) for term in terms]
        columns = np.nan_to_num(np.concatenate(blocks, axis=1), posinf=0, neginf=0)
        self._lengths = np.sqrt((columns**2).sum(axis=2)) + 1e-300
        self._columns = columns / self._lengths[:, :, None]
        self._firsts = np.cumsum([0, *(len(term.starts) for term in terms)])
        self._sizes = np.array([self._size(term) for term in terms])
        self._inner = np.array([len(term.names) for term in terms])
        self._tried: dict[frozenset[Term], Rate | None] = {}
        self._by_count: dict[int, list[Rate]] = defaultdict(list)
        self._expanded: dict[Rate, int] = {}
        self._try(())
        for rate in earlier:
            self._try(rate.regression.parts)

    def best(self, count: int) -> list[Rate]:
        return heapq.nsmallest(count, filter(None, self._tried.values()), key=lambda rate: rate.cost)

    def widen(self, width: int, deadline: float = math.inf) -> None:
        """Until the best so many of each length have had their neighbours tried."""
        is_moving = True
        while is_moving:
            is_moving, count = False, 0
            while count < min(len(self.best(1)[0].terms) + _EXTRA_TERMS + 1, _MOST_TERMS + 1):
                for rate in heapq.nsmallest(width, self._by_count[count], key=lambda rate: rate.cost):
                    if self._expanded.get(rate, 0) < (effort := max(_ADDITIONS, width)):
                        self._expanded[rate], is_moving = effort, True
                        self._expand(rate, effort if count else 3 * effort, width)
                    if time.time() > deadline:
                        return
                count += 1

    def _expand(self, rate: Rate, additions: int, width: int) -> None:
        parts = rate.regression.parts
        for index in range(len(parts)):
            self._try((*parts[:index], *parts[index + 1 :]))
        if len(parts) >= min(len(self.best(1)[0].terms) + _EXTRA_TERMS, _MOST_TERMS):
            return
        costs, columns = self._scan(rate)
        costs[[term in rate.terms for term in self._terms]] = np.inf
        may_curve = sum(bool(part.term.names) for part in parts) < _MOST_CURVED
        for is_curved in (False, True)[: 1 + may_curve]:
            order = np.argsort(np.where((self._inner > 0) == is_curved, costs, np.inf), kind="stable")
            for index in order[:additions]:
                if (self._inner[index] > 0) == is_curved and np.isfinite(costs[index]):
                    term = self._terms[index]
                    start = term.starts[columns[index] - self._firsts[index]]
                    self._try((*parts, Part(term, np.tile(start, (self._groups, 1)))))

    def _scan(self, rate: Rate) -> tuple[Array, list[int]]:
        """By term: about what the rate would cost with it, less a constant; and its best column."""
        columns, squares, prices = rate.regression.columns, rate.regression.squares, self._prices
        basis = np.linalg.qr(columns[:, :-1].transpose(0, 2, 1))[0]
        residuals = columns[:, -1:].transpose(0, 2, 1)
        residuals = residuals - basis @ (basis.transpose(0, 2, 1) @ residuals)
        products = self._columns @ np.concatenate([basis, residuals], axis=2)
        pull, left = products[..., -1], (1 - (products[..., :-1] ** 2).sum(axis=2)).clip(1e-11)
        squares = (residuals**2).sum(axis=1)
        own = self._balance.nats((squares - pull**2 / left).clip(0).T)
        weights = self._lengths / np.maximum(squares / self._balance.counts[:, None], 1)
        common = self._lengths * (weights * pull).sum(axis=0) / (weights * self._lengths * left).sum(axis=0)
        shared = self._balance.nats((squares - 2 * common * pull + common**2 * left).clip(0).T)
        by_column = np.nan_to_num(np.fmin(own + prices.own, shared + prices.shared), nan=np.inf)
        costs = np.minimum.reduceat(by_column, self._firsts[:-1])
        is_best = by_column == costs.repeat(np.diff(self._firsts))
        best = np.maximum.reduceat(is_best * np.arange(len(by_column)), self._firsts[:-1])
        return costs + prices.unit * self._sizes + prices.shared * self._inner, best.tolist()

    def _size(self, term: Term) -> float:
        return term.size + tuning.CLOCK_UNITS * (self._time in input_names(term.graph))

    def _try(self, parts: Sequence[Part]) -> None:
        key = frozenset(part.term for part in parts)
        if key not in self._tried:
            fitted = self._regressor.fit(parts)
            self._tried[key] = rate = self._priced(fitted) if fitted else None
            if rate:
                self._by_count[len(parts)].append(rate)

    def _priced(self, fitted: Regression) -> Rate | None:
        prices, squares, theta = self._prices, fitted.squares, fitted.theta
        gram = fitted.columns @ fitted.columns.transpose(0, 2, 1)
        gram /= np.maximum(squares / self._balance.counts, 1)[:, None, None]
        if not np.isfinite(gram).all():
            return None

        def price(roles: Roles) -> float:
            return prices.own * len(roles.left) - (prices.own - prices.shared) * len(roles.shared)

        path = Quadratic(theta, gram).descended(
            Roles.free(theta.shape[1]), partial(_sharings, self._groups), price
        )
        cost = self._balance.nats(squares) + path[-1].nats - path[0].nats + price(path[-1].roles)
        cost += prices.unit * sum(self._size(part.term) for part in fitted.parts)
        return Rate(fitted, path[-1], float(cost)) if np.isfinite(cost) else None


def _sharings(groups: int, outcome: Outcome) -> list[Roles]:
    roles = outcome.roles
    return [roles.sharing(j) for j in roles.left if j not in roles.shared and groups > 1]
