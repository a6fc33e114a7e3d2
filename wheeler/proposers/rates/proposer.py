"""The proposer of a search for differential equations."""

import time
from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np

from wheeler.forms.system import System
from wheeler.proposers.proposal import Candidate
from wheeler.proposers.protocol import SearchView, Task
from wheeler.proposers.rates.catalogue import promising
from wheeler.proposers.rates.drafts import Draft
from wheeler.proposers.rates.reduction import reduced
from wheeler.proposers.rates.screen import Screen
from wheeler.proposers.rates.sketch import Sketch
from wheeler.proposers.rates.tangent import Tangent
from wheeler.proposers.rates.trial import Ground

_WIDTHS = (2, 4, 8, 16, 32, 64)  # Of the beam, in the rounds that have the whole library.
_SYSTEMS_A_WIDTH = 2.5  # So many may be integrated after a round.
_IDLE_ROUNDS = (
    2  # If so many in a row leave the leader as it is, and it leaves only noise, no more will help.
)
_GIVEN_RANKS = 3  # A given system that ranks so high is made simpler too.
_TURNS = 8  # How long a system takes to fit, beside a brood of formulas.


class RateProposer:
    """Screens rates in the search's own process, and hands out each promising system as a task."""

    is_waiting = False

    def __init__(
        self,
        ground: Ground,
        sketch: Sketch | None,
        names: Collection[str],
        classics: Sequence[Draft],
        earlier: Sequence[Draft],
    ):
        """`names` are those of --proposers. There is no sketch if no group has rows enough to be smoothed."""
        self._ground, self._sketch, self._earlier = ground, sketch, earlier
        self._classics, self._may_screen = classics if "catalogue" in names else (), "evolve" in names
        self._drafts: Iterator[Draft | None] | None = None
        self._reduced: set[Candidate] = set()

    @np.errstate(all="ignore")
    def propose(self, search: SearchView) -> Task | tuple[()]:
        self._drafts = self._drafts or self._all(search)
        if draft := self._given(search) or next(self._drafts, None):
            return Task(partial(reduced, draft, self._ground), quotas=2, forms=1, turns=_TURNS)
        return ()

    def _given(self, search: SearchView) -> Draft | None:
        for member in search.ranking[:_GIVEN_RANKS]:
            fit, system = member.fit, member.form
            is_new = member.keep and member not in self._reduced and not fit.is_baseline
            if is_new and isinstance(system, System) and not self._ground.is_population:
                self._reduced.add(member)
                return Draft(system, {}, fit.origin, fit.law, is_logged=True).at(fit.theta)
        return None

    def _all(self, search: SearchView) -> Iterator[Draft | None]:
        """None is a pause, until the search is ready for more."""
        yield from self._earlier
        if not self._sketch:
            yield from sorted(self._classics, key=lambda draft: len(draft.system.constants))
            return
        sketch, share = self._sketch, len(self._sketch.groups) / len(self._ground.sample)
        screen = Screen(sketch, self._ground.prices.times(share))
        for _ in range(2):  # The first is only to whiten the second.
            screen.widen(1, _seconds(search), is_polynomial=True)
        yield from screen.drafts(self._may_screen and not screen.is_wanting, 1)

        idle, leader = 0, None
        for width in _WIDTHS:
            screen.widen(width, _seconds(search))
            yield from screen.drafts(self._may_screen * round(_SYSTEMS_A_WIDTH * width), width)
            if width == _WIDTHS[0]:
                yield from promising(
                    [d for d in self._classics if not d.has_hidden_states], sketch, screen.rates
                )
                yield from (d for d in self._classics if d.has_hidden_states and screen.is_wanting)
            while not search.may_explore:
                yield None
            if not self._may_screen:
                return
            yield from self._neighbours(search, screen, width)
            idle, leader = (idle + 1) * (search.ranking[0] is leader), search.ranking[0]
            if (idle >= _IDLE_ROUNDS and not screen.is_wanting) or time.time() > search.deadline:
                return

    def _neighbours(self, search: SearchView, screen: Screen, width: int) -> Iterator[Draft]:
        """Of the leader, for as long as one of them takes its place."""
        followed = set[Candidate]()
        while (leader := search.ranking[0]) not in followed and time.time() < search.deadline:
            followed.add(leader)
            fit, system = leader.fit, leader.form
            assert isinstance(system, System)
            draft = Draft(system, {}, fit.origin).at(fit.theta)
            if not (draft.has_hidden_states or system.given or fit.is_baseline or fit.failed.any()):
                tangent = Tangent(draft, screen.sketch, self._ground)
                yield from screen.neighbours(tangent, width, _seconds(search))


def _seconds(search: SearchView) -> float:
    """For a round of the screen. The rest is for integrating what it finds."""
    return (search.deadline - time.time()) / 2
