"""What a search is asked to do, and what it says of its progress."""

import math
from dataclasses import dataclass

from wheeler.loop.clustering import Rule, parse_rule
from wheeler.loop.islands import Islands
from wheeler.loop.search import Progress  # noqa: F401
from wheeler.proposers.table import PROPOSERS


@dataclass(frozen=True, kw_only=True)
class Plan:
    seconds: float = math.inf
    max_forms: float = math.inf
    seed: int = 0
    jobs: int = 1
    proposers: tuple[str, ...] = tuple(PROPOSERS)
    buffer: str = "wheeler_funsearch"
    cluster_by: str | Rule | None = None
    max_constants: int | None = None

    def __post_init__(self) -> None:
        Islands(self.buffer, ["x"], 0)
        if isinstance(self.cluster_by, str):
            parse_rule(self.cluster_by)
