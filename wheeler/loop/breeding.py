"""Which form to work on next, and how."""

import itertools
import math
from collections.abc import Sequence
from random import Random
from typing import Any

from wheeler.forms import Form
from wheeler.loop.archive import Member
from wheeler.loop.islands import Islands
from wheeler.loop.lab import Lab
from wheeler.loop.workers import Task
from wheeler.proposers.proposal import Parent

Order = tuple[Task, tuple[Any, ...]]  # A task, and its arguments after the brief.

FROM_BUFFER = 0.3  # The share of broods whose parent the buffer draws. The rest go round the archive.
SHARING_EVERY = 40  # Tasks. A joint fit costs as much as a brood, and leads to no new structure.
SIZE_POWER = 1.0
SCAN = True


class Breeding:
    def __init__(self, islands: Islands[Member], random: Random, can_scan: bool):
        self.islands, self.random, self.can_scan = islands, random, can_scan and SCAN
        self._since_sharing = 0

    def reduction(self, ranking: Sequence[Member], closing: bool) -> Order | None:
        """Simplify the leaders. When the search is closing, that is all that it does."""
        self._since_sharing += 1
        for rank, member in enumerate(_breeders(ranking)[: 3 if closing else None]):
            if not member.reduced and (rank < 3 or not member.betters):
                member.reduced = True
                return Lab.reduce, (_parent(member), member.candidate.submission)
            is_due = closing or self._since_sharing > SHARING_EVERY
            if rank < 1 + closing and is_due and not member.offered_sharing and len(member.entry.rows) > 1:
                member.offered_sharing, self._since_sharing = True, 0
                return Lab.share, (member.candidate.form, member.candidate.submission)
        return None

    def brood(self, ranking: Sequence[Member]) -> Order:
        breeders = _breeders(ranking)
        drawn, island = self.islands.draw()
        drawn = [member for member in drawn if member.can_breed] or breeders[:1]
        parent, mate = drawn[-1], drawn[0]
        if self.random.random() >= FROM_BUFFER:
            # Newcomers first; and the better and smaller a form, the more broods it gets.
            dues = (
                (m.broods + 1)
                * (1 + m.betters)
                * math.sqrt(1 + rank)
                * (8 + m.entry.complexity) ** SIZE_POWER
                for rank, m in enumerate(breeders)
            )
            parent, mate = breeders[min(zip(dues, itertools.count()))[1]], self.random.choice(breeders)
            home = parent.candidate.submission.island
            island = island if home is None else home
        if self.can_scan and not parent.scanned:
            parent.scanned = True
            return Lab.extend, (_parent(parent), island)
        parent.broods += 1
        return Lab.breed, (_parent(parent), _parent(mate), island)


def _breeders(ranking: Sequence[Member]) -> list[Member]:
    return [member for member in ranking if member.can_breed]


def _parent(member: Member) -> Parent:
    assert isinstance(member.candidate.form, Form)
    return Parent(member.candidate.form, member.candidate.values)
