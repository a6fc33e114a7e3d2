"""Whole systems, from each state's best rates. The screen widens round by round."""

import heapq
import time
from collections.abc import Iterator, Sequence

from wheeler.forms import Array
from wheeler.forms.graph import add, constant, multiply, substitute, variable
from wheeler.forms.system import System, start_of
from wheeler.proposers.rates.constraints import Prices
from wheeler.proposers.rates.drafts import Draft
from wheeler.proposers.rates.selection import Rate, Selection
from wheeler.proposers.rates.sketch import Sketch
from wheeler.proposers.rates.terms import Term, library, polynomial

_CARRIED = 12  # Rates that a round takes over from the last.
_REACH = 12.0  # Nats, for each unit of a round's width: a system that is further behind is not integrated.


class Screen:
    """Use it under `np.errstate`."""

    def __init__(self, sketch: Sketch, prices: Prices):
        self.sketch, self._prices = sketch, prices
        self.selections: dict[str, Selection] = {}
        self._offered: set[tuple[frozenset[str], ...]] = set()

    def widen(self, width: int, is_polynomial: bool, seconds: float) -> None:
        """One round. Each state's best rate so far sets its whitening."""
        terms, states, end = self._terms(is_polynomial), self.sketch.states, time.time() + seconds
        for done, state in enumerate(states):
            earlier = self.selections[state].best(_CARRIED) if state in self.selections else []
            self.selections[state] = selection = Selection(self.sketch, state, terms, self._prices, earlier)
            selection.widen(width, deadline=time.time() + (end - time.time()) / (len(states) - done))

    def drafts(self, count: int, width: int) -> Iterator[Draft]:
        """Of the best so many systems, those that have not been offered before."""
        combined: list[tuple[float, tuple[Rate, ...]]] = [(0.0, ())]
        for selection in self.selections.values():
            longer = (
                (cost + rate.cost, (*rates, rate))
                for cost, rates in combined
                for rate in selection.best(count)
            )
            combined = heapq.nsmallest(count, longer, key=lambda each: each[0])
        for cost, rates in combined:
            key = tuple(frozenset(term.graph.shape for term in rate.terms) for rate in rates)
            if cost < combined[0][0] + _REACH * (1 + width) and key not in self._offered:
                self._offered.add(key)
                yield self._draft(rates)

    def _terms(self, is_polynomial: bool) -> list[Term]:
        if not hasattr(self, "_library"):
            self._library = library(self.sketch)
        graphs = {term.graph for term in polynomial(self.sketch)}
        return [term for term in self._library if term.graph in graphs or not is_polynomial]

    def _draft(self, rates: Sequence[Rate]) -> Draft:
        sketch, graphs, values, shared = self.sketch, {}, dict[str, Array](), []
        for state, rate in zip(sketch.states, rates, strict=True):
            names = [f"{state} {j}" for j in range(rate.outcome.theta.shape[1])]
            inner, parts = iter(names[len(rate.terms) :]), rate.regression.parts
            terms = (
                substitute(p.term.graph, {old: constant(next(inner)) for old in p.term.names}) for p in parts
            )
            graphs[state] = add(
                *(multiply(constant(name), term) for term, name in zip(terms, names, strict=False))
            )
            values |= dict(zip(names, sketch.lent(rate.outcome.theta).T, strict=True))
            shared += [names[j] for j in sorted(rate.outcome.roles.shared)]
        values |= dict(zip(map(start_of, sketch.states), sketch.starts.T, strict=True))
        system = System(
            graphs, {state: variable(state) for state in graphs}, {}, sketch.inputs, tuple(shared)
        )
        return Draft(system, values, "screen").setting({})
