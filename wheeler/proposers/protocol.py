"""What a proposer is, and what it may know of a search."""

from collections.abc import Iterable
from typing import Any, Protocol

from wheeler.proposers.proposal import Proposal


class SearchView(Protocol):
    def draw_parents(self) -> tuple[list[Any], int]: ...
    def is_logged(self, key: str) -> bool: ...
    def has_held(self, key: str) -> bool: ...


class Proposer(Protocol):
    @property
    def is_waiting(self) -> bool: ...
    def propose(self, search: SearchView) -> Iterable[Proposal]: ...
