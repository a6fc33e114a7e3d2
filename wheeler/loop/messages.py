"""What passes between a search and its workers."""

import math
import zlib
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from wheeler.forms import AnyForm
from wheeler.proposers.proposal import Values
from wheeler.runs.submission import Submission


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
class Brief:
    """What the search knew when it handed out a task."""

    seed: int
    deadline: float
    bar: Sequence[float]  # By complexity, up to the largest allowed: the merit on the screen to beat.
    known: Sequence[tuple[float, int]]  # The merit on the screen and complexity of forms held, sorted.
    recent: Recent

    def has_twin(self, merit: float, complexity: int, resolution: float) -> bool:
        low, high = (bisect_left(self.known, (merit + sign * resolution, 0)) for sign in (-1, 1))
        return any(size <= complexity for _, size in self.known[low:high])


@dataclass(frozen=True)
class Candidate:
    """A form that has been evaluated."""

    form: AnyForm
    submission: Submission
    keep: bool = False
    glimpse: float = -math.inf  # Its merit on the screen.
    values: Values = field(default_factory=dict)


@dataclass
class Batch:
    digests: list[int] = field(default_factory=list)  # One for each form tried, in order.
    candidates: dict[int, Candidate] = field(default_factory=dict)  # By position among those.
    drafts: list[int] = field(default_factory=list)  # Digests of changes not worth making again.

    def add(self, candidate: Candidate) -> None:
        self.candidates[len(self.digests)] = candidate
        self.digests.append(digest(candidate.form.key))
