"""Evolution as a proposer: which form to breed from next, and how large its children may be."""

import math
from collections import Counter
from functools import partial

from wheeler import tuning
from wheeler.proposers.evolve import Brood, children, grafts
from wheeler.proposers.proposal import Candidate
from wheeler.proposers.protocol import SearchView, Task


class Evolution:
    """Each task is a brood of random changes to one parent."""

    is_waiting = False

    def __init__(self) -> None:
        self._broods: Counter[Candidate] = Counter()

    def propose(self, search: SearchView) -> Task | tuple[()]:
        if not search.may_explore:
            return ()
        random, largest = search.random, _largest(search)

        def eligible(members: list[Candidate]) -> list[Candidate]:
            return [member for member in members if member.parent and member.fit.complexity <= largest]

        drawn, island = search.draw_parents() if random.random() < tuning.FROM_BUFFER else ([], None)
        if drawn := eligible(drawn):
            chosen, mate = drawn[-1], drawn[0]
        else:
            members = eligible(search.ranking)
            chosen, mate = self._next_in_turn(members), random.choice(members)
            island = chosen.fit.island
        assert chosen.parent and mate.parent
        if island is None:
            island = random.randrange(tuning.ISLANDS)
        largest = max(largest, min(chosen.fit.complexity + tuning.PARENT_HEADROOM, tuning.MAX_COMPLEXITY))

        room = max(int(tuning.NODES_PER_COMPLEXITY * (largest + 1 - chosen.fit.complexity)), 0)
        far = min(tuning.FIRST_FAR + tuning.FAR_PER_BROOD * self._broods[chosen], tuning.MOST_FAR)
        self._broods[chosen] += 1
        brood = Brood(chosen.parent, mate.parent, island, room, far)
        if search.space.proxy and not search.is_closing and random.random() < tuning.GRAFTING_SHARE:
            return Task(partial(grafts, brood), largest=largest, forms=tuning.GRAFTED)
        return Task(partial(children, brood), largest=largest)

    def _next_in_turn(self, ranking: list[Candidate]) -> Candidate:
        """Newcomers first; and the better and smaller a form, the more broods it gets."""
        waits = [
            (1 + self._broods[member]) * (1 + member.dominated_by) * math.sqrt(1 + rank)
            * (tuning.TURN_SIZE_OFFSET + member.fit.complexity)
            for rank, member in enumerate(ranking)
        ]  # fmt: skip
        return ranking[waits.index(min(waits))]


def _largest(search: SearchView) -> int:
    """A complexity between the modest one and a ceiling that rises with time, most often near the first."""
    leader = search.ranking[0]
    size = leader.fit.complexity
    ceiling = min(tuning.MODEST + tuning.CEILING_GROWTH * math.sqrt(search.turn), size + tuning.HEADROOM)
    if leader.keep:  # A form that was given may be large from the start.
        ceiling = max(ceiling, tuning.GIVEN_HEADROOM * size)
    extra = max(ceiling - tuning.MODEST, 0) * search.random.random() ** 2
    return int(min(tuning.MODEST + extra, tuning.MAX_COMPLEXITY))
