"""What a proposer is, and what it may know of a search. table.py lists the built-in ones."""

import itertools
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
    is_new: Callable[
        [str], bool
    ]  # False for work, such as a draft, that was done lately. Asking marks it as done.
    count: Callable[[str], None]  # Takes the key of a form that the task has fitted by itself.


@dataclass(frozen=True)
class Task:
    """One piece of work: a worker makes these forms, screens them, and fits the most promising in full."""

    generate: Callable[[Context], Iterable[Proposal]]  # It is pickled, as a `partial` of a function can be.
    broods: float = 1  # The most forms to screen, in broods.
    quotas: int = 1  # The most forms to fit in full, as a multiple of a brood's quota.
    largest: int = tuning.MAX_COMPLEXITY
    retries: bool = False  # Whether forms that were tried lately are tried again.
    is_ranked: bool = False  # The forms come best first, by better evidence than the screen has.


class SearchView(Protocol):
    """A search, as its proposers see it."""

    random: Random  # Draw from this alone, so that a seed repeats the search.
    is_closing: bool  # Simplify the leaders: the budget is nearly spent, or there is nothing else to do.

    @property
    def space(self) -> Space: ...
    @property
    def ranking(self) -> list[Candidate]:
        """The archive, best first."""

    @property
    def tried(self) -> int: ...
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
    """A proposer with a list of forms. It gives them a few hundred at a time, so that others get turns."""

    forms: Callable[[Space], Iterable[Proposal]]
    is_waiting = False
    _rest: Iterator[Proposal] | None = None

    def propose(self, search: SearchView) -> Iterable[Proposal]:
        self._rest = self._rest or iter(self.forms(search.space))
        return list(itertools.islice(self._rest, tuning.LISTED_FORMS))
