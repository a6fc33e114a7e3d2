"""What passes between a search and its workers."""

import math
import zlib
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wheeler.fitting.effort import Effort
from wheeler.forms import Array
from wheeler.loop.weighing import Weighing
from wheeler.proposers.proposal import Candidate


def digest(key: str) -> int:
    """A 64-bit hash that, unlike Python's, is the same in every process."""
    text = key.encode()
    return zlib.crc32(text) << 32 | zlib.crc32(text[::-1])


class Recent:
    """Digests of forms tried lately, small enough to go with every task. New ones displace old ones."""

    def __init__(self, marks: bytes = bytes(1 << 18)):
        self._marks = np.frombuffer(bytearray(marks), np.uint16)

    def update(self, digests: Sequence[int]) -> None:
        values = np.array(digests, np.uint64)
        self._marks[values % len(self._marks)] = values >> 48 | 1

    def __contains__(self, digest: int) -> bool:
        return self._marks.item(digest % len(self._marks)) == digest >> 48 | 1

    def copy(self) -> "Recent":
        return Recent(self._marks.tobytes())


@dataclass(frozen=True)
class Snapshot:
    """What the search knew when it handed out a task."""

    seed: int
    deadline: float
    thresholds: Sequence[float]  # By complexity, up to the largest allowed: the fit on the screen to beat.
    known: Sequence[tuple[float, int]]  # The fit on the screen and complexity of each form held, sorted.
    recent: Recent
    weighing: Weighing
    needed: float  # The gain that a population needs to be worth fitting to the end.
    records: Array | float  # In each of the screen's groups: the best merit that any form has had.
    bars: Sequence[float] = ()  # Like the thresholds, for a scorer in Python: its score in an audition.
    lead: float = -math.inf  # The most that a member's fit on the screen exceeds the price of its complexity.
    is_timed: bool = False  # The search need not repeat itself, so a worker may go by the clock.

    def applied_to(self, effort: Effort) -> Effort:
        return replace(effort, seed=self.seed, deadline=self.deadline, needed=self.needed)

    def has_twin(self, fit: float, complexity: int, resolution: float) -> bool:
        low, high = (bisect_left(self.known, (fit + sign * resolution, 0)) for sign in (-1, 1))
        return any(size <= complexity for _, size in self.known[low:high])


@dataclass
class Batch:
    """What came of a task."""

    digests: list[int] = field(default_factory=list)  # One for each form tried, in order.
    candidates: dict[int, Candidate] = field(default_factory=dict)  # By position among those.
    glanced: list[int] = field(default_factory=list)  # Digests of the forms that the task fitted by itself.
    records: Array | float = -math.inf  # As in the snapshot, with this task's forms too.
    drafts: set[int] = field(default_factory=set)  # Digests of changes not worth making again.
