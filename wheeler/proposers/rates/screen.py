"""Whole systems, from each state's best rates. The screen widens round by round."""

import heapq
import itertools
import time
from collections.abc import Iterator, Mapping

from wheeler.forms import Array
from wheeler.forms.graph import input_names, variable
from wheeler.forms.system import System, start_of
from wheeler.proposers.rates.balance import Balance
from wheeler.proposers.rates.constraints import Prices
from wheeler.proposers.rates.drafts import Draft
from wheeler.proposers.rates.pricing import Rate
from wheeler.proposers.rates.scan import Scan
from wheeler.proposers.rates.selection import Selection
from wheeler.proposers.rates.sketch import Sketch
from wheeler.proposers.rates.tangent import Tangent
from wheeler.proposers.rates.terms import library

# Ways to rank systems. The misfit is divided by the first number, in case most of it is the splines' fault.
# The second is 1 if a term that two rates have in common is expected to have one coefficient.
_VIEWS = (4, 0), (1, 1), (1, 0), (16, 0), (64, 0)
_CARRIED = 12  # Rates that a round takes over from the last.


class Screen:
    """Each state's rates so far, and the systems that have been made of them. Use it under `np.errstate`."""

    def __init__(self, sketch: Sketch, prices: Prices):
        self.sketch, self._prices = sketch, prices
        self.selections: dict[str, Selection] = {}
        self._library = library(sketch)
        self._changed: set[str] = set()  # The keys of the neighbours that have been offered.
        self._offered: set[tuple[frozenset[str], ...]] = set()

    def widen(self, width: int, seconds: float, is_polynomial: bool = False) -> None:
        """One round. Each state's best rate so far sets its whitening."""
        sketch, end = self.sketch, time.time() + seconds
        terms = [term for term in self._library if term.is_monomial or not is_polynomial]
        for done, state in enumerate(sketch.states):
            earlier = self.selections[state].leaders(_CARRIED) if state in self.selections else []
            balance = Balance.of(sketch, state, earlier[0].regression.rate if earlier else None)
            scan = Scan(sketch.values, balance, terms, self._prices)
            self.selections[state] = selection = Selection(scan, earlier)
            share = (end - time.time()) / (len(sketch.states) - done)
            selection.widen(width, _reach(width), deadline=time.time() + share)

    @property
    def rates(self) -> dict[str, Array]:
        """Each state's best, at the sketch's nodes."""
        return {s: each.best(1)[0].regression.rate(self.sketch.values) for s, each in self.selections.items()}

    @property
    def is_wanting(self) -> bool:
        """Whether some state's best rate misses or needs the clock, as when a state is not measured."""
        clock = self.sketch.inputs[0]
        return any(
            not each.leaves_noise or any(clock in input_names(term.graph) for term in each.best(1)[0].terms)
            for each in self.selections.values()
        )

    def drafts(self, count: int, width: int) -> Iterator[Draft]:
        """Of the best so many systems, those that have not been offered before."""
        for temper, bonus in _VIEWS if count else ():
            for rates in self._best(count if (temper, bonus) == (1, 0) else 1, _reach(width), temper, bonus):
                key = tuple(frozenset(term.graph.shape for term in rate.terms) for rate in rates)
                if key not in self._offered:
                    self._offered.add(key)
                    yield self._draft(dict(zip(self.sketch.states, rates, strict=True)))

    def _best(self, count: int, reach: float, temper: float, bonus: float) -> list[tuple[Rate, ...]]:
        def added(rate: Rate, others: tuple[Rate, ...]) -> float:
            common = sum(
                term.graph.varies and any(term in other.terms for other in others) for term in rate.terms
            )
            return rate.misfit / temper + rate.price - bonus * self._prices.own * common

        combined: list[tuple[float, tuple[Rate, ...]]] = [(0.0, ())]
        for selection in self.selections.values():
            pairs = itertools.product(combined, selection.best(count + _CARRIED, temper))
            longer = ((cost + added(rate, rates), (*rates, rate)) for (cost, rates), rate in pairs)
            combined = heapq.nsmallest(count + _CARRIED, longer, key=lambda each: each[0])
        return [rates for cost, rates in combined[:count] if cost < combined[0][0] + reach]

    def neighbours(self, tangent: Tangent, width: int, seconds: float) -> Iterator[Draft]:
        """The tangent's system with another rate for one state. Each state's best come first."""
        end, found = time.time() + seconds, []
        for done, (state, before) in enumerate(self.selections.items()):
            if balance := tangent.balance(state):
                scan = Scan(tangent.values, balance, self._library, self._prices)
                selection, share = Selection(scan, before.leaders(_CARRIED)), len(self.selections) - done
                selection.widen(width, _reach(width), deadline=time.time() + (end - time.time()) / share)
                best = selection.best(width)
                found += [(rate.cost - best[0].cost, state, rate) for rate in best]
        for behind, state, rate in sorted(found, key=lambda each: each[0]):
            draft = self._draft({state: rate}, tangent.draft)
            if behind < _reach(0) and draft.system.key not in self._changed:
                self._changed.add(draft.system.key)
                yield draft

    def _draft(self, rates: Mapping[str, Rate], rest: Draft | None = None) -> Draft:
        """The other states have the rates of `rest`."""
        sketch = self.sketch
        starts = dict(zip(map(start_of, sketch.states), sketch.starts.T, strict=True))
        graphs, values = (dict(rest.system.rates), dict(rest.values)) if rest else ({}, starts)
        shared = list(rest.system.shared if rest else ())
        for state, rate in rates.items():
            names = [f"{state} {j}" for j in range(rate.theta.shape[1])]
            graphs[state] = rate.regression.graph(names)
            values |= dict(zip(names, sketch.lent(rate.theta).T, strict=True))
            shared += [names[j] for j in sorted(rate.shared) if rate.needs_sharing]
        ordered = {state: graphs[state] for state in sketch.states}
        measured = {state: variable(state) for state in sketch.states}
        system = System(ordered, measured, {}, sketch.inputs, tuple(shared))
        return Draft(system, values, "screen").setting({})  # That folds each constant term's factor of 1.


def _reach(width: int) -> float:
    """In nats. A system that is further behind on the screen is not integrated."""
    return 12.0 + 4 * width
