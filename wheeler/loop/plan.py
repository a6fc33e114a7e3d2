"""What a search is asked to do, and what it says of its progress."""

import math
from dataclasses import dataclass

from wheeler.loop.buffer import Rule, load_buffer, rule_of
from wheeler.proposers.table import PROPOSERS
from wheeler.runs.submission import Submission


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A search's budget and settings. With no limit on time or forms, it ends when no proposer is waiting."""

    seconds: float = math.inf
    max_forms: float = math.inf
    settles: bool = False  # Whether it may end sooner, once more searching is unlikely to change the answer.
    seed: int = 0
    jobs: int = 1
    proposers: tuple[str, ...] = PROPOSERS  # The built-in ones to use.
    buffer: str = "wheeler_funsearch"
    cluster_by: str | Rule | None = None  # By default, the scorer's rule or else Wheeler's.
    max_constants: int | None = None

    def __post_init__(self) -> None:
        """Refuse bad settings now, before a run folder is made."""
        load_buffer(self.buffer)
        rule_of(self.cluster_by)


@dataclass(frozen=True)
class Progress:
    tried: int
    seconds: float
    seconds_left: float | None
    leader: Submission
