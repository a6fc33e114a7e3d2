"""The few sums of terms that suit one state best, by a beam search that adds terms and drops them."""

import heapq
import itertools
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wheeler.proposers.rates.pricing import Rate, priced
from wheeler.proposers.rates.regression import Part
from wheeler.proposers.rates.scan import Scan
from wheeler.proposers.rates.terms import Term

_MOST_TERMS, _MOST_CURVED = 9, 2  # In a rate; and those of them that have inner constants.
_EXTRA_TERMS = 2  # Beyond the best rate's. Two terms may help only together.
_SIMPLEST, _MOST_BASES = 6, 3  # Each sum of a few of the simplest terms is scanned for one more.
_NOISE = 1.2  # The most that a right rate leaves of the squares, for each interval.
_SLACK = 15.0  # Nats by which a forecast may be too high.


class _Lead(NamedTuple):
    """A rate that may be worth fitting."""

    forecast: float  # Of its cost.
    parts: tuple[Part, ...]


class Selection:
    """All the rates that have been tried for a state, under one whitening. Use it under `np.errstate`."""

    def __init__(self, scan: Scan, earlier: Sequence[Rate] = ()):
        self._scan, self._prices, self._regressor = scan, scan.prices, scan.regressor
        self._tried: dict[frozenset[Term], Rate | None] = {}
        self._by_count: dict[int, list[Rate]] = defaultdict(list)
        # By their number of terms, and of those with inner constants, whose forecasts are rougher.
        self._leads: dict[tuple[int, int], dict[frozenset[Term], _Lead]] = defaultdict(dict)
        self._expanded: set[Rate] = set()
        self._leader: Rate | None = None
        self._least_misfit = math.inf  # That any rate has had, but for what its constants gain by luck.
        for parts in ((), *(rate.regression.parts for rate in earlier)):
            self._try(parts)

    def best(self, count: int, temper: float = 1) -> list[Rate]:
        """With each one's misfit divided by `temper`."""
        rates = filter(None, self._tried.values())
        return heapq.nsmallest(count, rates, key=lambda rate: rate.misfit / temper + rate.price)

    def leaders(self, count: int) -> list[Rate]:
        """The best so many, and then the best of each length."""
        each = (min(rates, key=lambda rate: rate.cost) for rates in self._by_count.values() if rates)
        return [*self.best(count), *each]

    def widen(self, width: int, reach: float, deadline: float = math.inf) -> None:
        """Until the best so many of each length have had their neighbours tried.

        Rates that cannot come within `reach` nats of the best are left alone.
        """
        simplest = [self._scan.part(index) for index in self._scan.simplest(_SIMPLEST + width)]
        for count in range(_MOST_BASES + 1):
            for parts in itertools.islice(itertools.combinations(simplest, count), 8 * width):
                if (count < 2 or time.time() < deadline) and (rate := self._try(parts)):
                    self._expand(rate, width, reach)
        is_moving = True
        while is_moving and time.time() < deadline:
            is_moving, count = False, 0
            while count <= self._most_terms and time.time() < deadline:
                self._follow_leads(count, width, reach)
                for rate in heapq.nsmallest(width, self._by_count[count], key=lambda rate: rate.cost):
                    is_moving |= self._expand(rate, width, reach)
                count += 1

    @property
    def leaves_noise(self) -> bool:
        """Whether the best rate is as close as the splines' errors allow."""
        return bool(self._leader and self._leader.misfit < _NOISE * self._regressor.balance.counts.sum() / 2)

    @property
    def _most_terms(self) -> int:
        return min(len(self._leader.terms if self._leader else ()) + _EXTRA_TERMS, _MOST_TERMS)

    def _affordable(self, reach: float) -> float:
        """The highest price that a rate could make up for, if the best one leaves only noise."""
        leader = self._leader
        if not (leader and self.leaves_noise):
            return math.inf
        return leader.cost + reach - self._least_misfit

    def _follow_leads(self, count: int, width: int, reach: float) -> None:
        for curved in range(_MOST_CURVED + 1):
            leads = self._leads[count, curved]
            for key in heapq.nsmallest(
                (3 if curved < 2 else 1) * width, leads, key=lambda key: leads[key].forecast
            ):
                forecast, parts = leads.pop(key)
                costs = heapq.nsmallest(2 * width, (rate.cost for rate in self._by_count[count]))
                goal = costs[-1] + _SLACK if len(costs) == 2 * width else math.inf
                least = sum(self._scan.least_price(part.term) for part in parts)
                if least < self._affordable(reach) and (curved or forecast < goal):
                    self._try(parts, goal)

    def _expand(self, rate: Rate, width: int, reach: float) -> bool:
        """Note the rates with one term less, and the best with one more. Returns whether that was news."""
        if rate in self._expanded:
            return False
        self._expanded.add(rate)
        parts, outcome = rate.regression.parts, rate.outcome
        for index, (term, _) in enumerate(parts):
            fewer = rate.quadratic.under(outcome.roles.setting(index, 0.0))
            saved = self._prices.of_roles(outcome.roles) - self._prices.of_roles(fewer.roles)
            forecast = rate.cost + fewer.nats - outcome.nats - saved - self._scan.least_price(term)
            self._note(forecast + self._prices.shared, (*parts[:index], *parts[index + 1 :]))
        room = self._affordable(reach) - sum(self._scan.least_price(part.term) for part in parts)
        if len(parts) < _MOST_TERMS:
            for change, part in self._scan.additions(rate.regression, 3 + width, room):
                self._note(rate.cost + change, (*parts, part))
        return True

    def _note(self, forecast: float, parts: tuple[Part, ...]) -> None:
        key = frozenset(part.term for part in parts)
        leads = self._leads[len(parts), sum(bool(term.names) for term in key)]
        if key not in self._tried and forecast < (leads[key].forecast if key in leads else math.inf):
            leads[key] = _Lead(forecast, parts)

    def _try(self, parts: Sequence[Part], goal: float = math.inf) -> Rate | None:
        key = frozenset(part.term for part in parts)
        if key not in self._tried:
            fitted = self._regressor.fit(parts, goal - sum(self._scan.least_price(term) for term in key))
            self._tried[key] = rate = priced(fitted, self._scan, goal) if fitted else None
            if rate:
                self._by_count[len(parts)].append(rate)
                self._leader = min(self._leader or rate, rate, key=lambda each: each.cost)
                free = np.unique(rate.theta).size
                self._least_misfit = min(self._least_misfit, rate.misfit + free / 4)
        return self._tried[key]
