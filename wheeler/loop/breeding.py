"""Which form to work on next, and how."""

import itertools
import math
from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

from wheeler.forms import Form
from wheeler.loop.archive import MAX_COMPLEXITY, Member
from wheeler.loop.islands import ISLANDS, Islands
from wheeler.loop.lab import Lab
from wheeler.loop.workers import Task
from wheeler.proposers.proposal import Parent

FROM_BUFFER = 0.2  # The share of broods whose parent the buffer draws. The rest go round the archive.
SHARING_EVERY = 40  # Tasks. A joint fit costs as much as a brood, and leads to no new structure.
MODEST = 22  # A complexity that every brood may reach.
HEADROOM = 14  # How much larger than the leader a new form may be.


class Order(NamedTuple):
    task: Task
    arguments: tuple[Any, ...]  # Those after the brief.
    largest: int = MAX_COMPLEXITY


class Breeding:
    def __init__(self, islands: Islands[Member], random: Random, can_scan: bool):
        self.islands, self.random, self.can_scan = islands, random, can_scan
        self._since_sharing = 0

    def reduction(self, ranking: Sequence[Member], closing: bool) -> Order | None:
        """Simplify the leaders. When the search is closing, that is all that it does."""
        self._since_sharing += 1
        for rank, member in enumerate(_breeders(ranking)[: 6 if closing else None]):
            submission = member.candidate.submission
            if not member.reduced and (rank < 3 or not member.betters):
                member.reduced = True
                return Order(Lab.reduce, (_parent(member), submission))
            is_due = closing or (
                rank < 12 if submission.law else rank < 2 and self._since_sharing > SHARING_EVERY
            )
            if is_due and not member.offered_sharing and len(submission.rows) > 1:
                member.offered_sharing, self._since_sharing = True, 0
                return Order(Lab.share, (member.candidate.form, submission))
        return None

    def brood(self, ranking: Sequence[Member], tried: int) -> Order:
        largest = self._largest(ranking[0], tried)
        breeders = [member for member in _breeders(ranking) if member.entry.complexity <= largest]
        drawn, island = self.islands.draw() if self.random.random() < FROM_BUFFER else ([], None)
        if drawn := [member for member in drawn if member.can_breed and member.entry.complexity <= largest]:
            parent, mate = drawn[-1], drawn[0]
        else:
            # Newcomers first; and the better and smaller a form, the more broods it gets.
            dues = (
                (m.broods + 1) * (1 + m.betters) * math.sqrt(1 + rank) * (8 + m.entry.complexity)
                for rank, m in enumerate(breeders)
            )
            parent, mate = breeders[min(zip(dues, itertools.count()))[1]], self.random.choice(breeders)
            island = parent.candidate.submission.island
        if island is None:
            island = self.random.randrange(ISLANDS)
        largest = max(largest, min(parent.entry.complexity + 6, MAX_COMPLEXITY))
        if self.can_scan and not parent.scanned:
            parent.scanned = True
            return Order(Lab.extend, (_parent(parent), island), largest)
        order = Order(Lab.breed, (_parent(parent), _parent(mate), island), largest)
        parent.broods += 1
        return order

    def _largest(self, leader: Member, tried: int) -> int:
        """Most broods keep to small forms. Large ones fit anything, and would crowd the law out."""
        size = leader.entry.complexity
        most = min(MODEST + math.sqrt(tried) / 6, size + HEADROOM)
        if leader.candidate.keep:  # A form that was given may be large from the start.
            most = max(most, 1.5 * size)
        return int(min(MODEST + max(most - MODEST, 0) * self.random.random() ** 2, MAX_COMPLEXITY))


def _breeders(ranking: Sequence[Member]) -> list[Member]:
    return [member for member in ranking if member.can_breed]


def _parent(member: Member) -> Parent:
    assert isinstance(member.candidate.form, Form)
    return Parent(member.candidate.form, member.candidate.values, member.broods)
