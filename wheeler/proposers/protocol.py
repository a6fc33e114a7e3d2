"""What a proposer is, and what it may know of a search. table.py lists the built-in ones."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Protocol

from wheeler import tuning
from wheeler.proposers.proposal import Candidate, Proposal
from wheeler.proposers.space import Space


@dataclass(frozen=True)
class Context:
    """What a worker gives a task to make its forms with."""

    space: Space
    seed: int
    is_new: Callable[[str], bool]  # False for work that was done lately. Asking marks it as done.
    count: Callable[[str], None]  # Takes the key of a form that the task has fitted by itself.
    deadline: float = math.inf  # By time.time().


@dataclass(frozen=True)
class Task:
    """One piece of work: a worker makes these forms, screens them, and fits the most promising in full."""

    generate: Callable[[Context], Iterable[Proposal]]  # It is pickled, as a `partial` of a function can be.
    broods: float = 1  # The most forms to screen, in broods.
    quotas: int = 1  # The most forms to fit in full, as a multiple of a brood's quota.
    largest: int = tuning.MAX_COMPLEXITY
    retries: bool = False  # Whether forms that were tried lately are tried again.
    is_ranked: bool = False  # The forms come best first, by better evidence than the screen has.
    forms: int = tuning.BROOD  # About how many it will try.
    turns: int = 1  # About how long it takes, beside a brood.


class SearchView(Protocol):
    """A search, as its proposers see it."""

    random: Random  # Draw from this alone, so that a seed repeats the search.
    is_closing: bool  # Simplify the leaders: the budget is nearly spent, or there is nothing else to do.
    is_settled: bool  # More exploring is unlikely to change the answer.
    is_idle: bool  # No proposer had anything when last asked, so none need wait for its turn.

    @property
    def space(self) -> Space: ...
    @property
    def deadline(self) -> float:
        """By time.time(). It is infinite in a search that must repeat itself."""

    @property
    def ranking(self) -> list[Candidate]:
        """The archive, best first."""

    @property
    def tried(self) -> int: ...
    @property
    def turn(self) -> int:
        """The work handed out so far, in broods' worth of time. It is a clock that a seed repeats."""

    @property
    def is_seeding(self) -> bool:
        """Whether the forms that the search begins with are still coming in."""

    @property
    def may_explore(self) -> bool:
        """Whether a proposer that never runs out may go on. Not before the first forms are all in."""

    def draw_parents(self) -> tuple[list[Candidate], int]:
        """The parents of the buffer's next prompt, worst first, and their island."""

    def is_logged(self, key: str) -> bool: ...
    def has_held(self, key: str) -> bool:
        """Whether a form with this key has ever been in the archive."""


class Proposer(Protocol):
    """A source of forms. Whenever a worker is free, a search asks each in turn until one has something."""

    @property
    def is_waiting(self) -> bool:
        """Whether forms are on their way, as a model's replies are. If so it is asked all the time, its
        forms go first, and the search waits for it while the budget lasts."""

    def propose(self, search: SearchView) -> Iterable[Proposal] | Task:
        """Forms that are ready, if any, or a task that makes some in a worker. It must not block."""


@dataclass
class Listed:
    """A proposer with a list of forms. Unless it is `first`, it waits for the seeds, and takes turns."""

    forms: Callable[[Space], Iterable[Proposal]]
    first: bool = False
    is_waiting = False
    _rest: Iterator[Proposal] | None = None
    _due = 0

    def propose(self, search: SearchView) -> Iterable[Proposal]:
        is_early = search.is_seeding or (search.turn < self._due and not search.is_idle)
        if (is_early and not self.first) or search.is_settled:
            return ()
        self._rest, self._due = (
            self._rest or iter(self.forms(search.space)),
            search.turn + tuning.LISTED_EVERY,
        )
        return list(itertools.islice(self._rest, tuning.READY_FORMS))
