"""A scorer: the five plug-in points, each of which may be left at its default."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from wheeler.data import Group
from wheeler.runs.evidence import Likelihood


@dataclass(frozen=True)
class Scorer:
    name: str = "default"
    fingerprint: str = (
        "default"  # Changes when the scorer does, so that a run is never continued with another.
    )
    likelihood: Likelihood = "gain"
    partition: Callable[[Group], Iterable[Group]] | None = None
    bind: Callable[..., Any] | None = None
    score: Callable[..., float] | None = None
    constrain: Callable[..., bool] | None = None
    optimize: Callable[..., Any] | None = None
    cluster_by: Callable[[Mapping[str, float]], Mapping[str, float]] | None = None
