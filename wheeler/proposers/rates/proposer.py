"""The proposer of a search for differential equations."""

import time
from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np

from wheeler.fitting.effort import REFINE
from wheeler.forms.system import System
from wheeler.proposers.proposal import Candidate
from wheeler.proposers.protocol import SearchView, Task
from wheeler.proposers.rates.drafts import Draft
from wheeler.proposers.rates.reduction import Ground, reduced
from wheeler.proposers.rates.screen import Screen
from wheeler.proposers.rates.sketch import Sketch

# Each round's width of the beam, whether it keeps to polynomials, and how many systems it may integrate.
_FIRST_ROUNDS = (1, True, 0), (1, True, 1), (2, False, 3)
_LATER_ROUNDS = (4, False, 8), (8, False, 20), (16, False, 50), (32, False, 120)


class RateProposer:
    """Screens rates in the search's own process, and hands out each promising system as a task."""

    is_waiting = False

    def __init__(
        self, ground: Ground, sketch: Sketch | None, names: Collection[str], earlier: Sequence[Draft]
    ):
        self._ground, self._sketch, self._names, self._earlier = ground, sketch, names, earlier
        self._drafts: Iterator[Draft | None] | None = None
        self._reduced: set[Candidate] = set()

    @np.errstate(all="ignore")
    def propose(self, search: SearchView) -> Task | tuple[()]:
        self._drafts = self._drafts or self._all(search)
        if draft := self._given(search) or next(self._drafts, None):
            return Task(partial(reduced, draft, self._ground, REFINE), quotas=2)
        return ()

    def _given(self, search: SearchView) -> Draft | None:
        """A system from a person or a model is made simpler too."""
        for member in search.ranking[:3]:
            fit, system = member.fit, member.form
            if (
                member.keep
                and not fit.is_baseline
                and member not in self._reduced
                and isinstance(system, System)
            ):
                self._reduced.add(member)
                return Draft(system, {}, fit.origin, fit.law).at(fit.theta)
        return None

    def _all(self, search: SearchView) -> Iterator[Draft | None]:
        yield from self._earlier
        if not (self._sketch and "evolve" in self._names):
            return
        screen = Screen(
            self._sketch, self._ground.prices.times(len(self._sketch.groups) / len(self._ground.sample))
        )
        for index, (width, is_polynomial, count) in enumerate((*_FIRST_ROUNDS, *_LATER_ROUNDS)):
            while index >= len(_FIRST_ROUNDS) and not search.may_explore:
                yield None
            screen.widen(width, is_polynomial, seconds=(search.deadline - time.time()) / 2)
            yield from screen.drafts(count, width)
