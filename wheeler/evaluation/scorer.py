"""A scorer: the five plug-in points, each of which may be left at its default."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from wheeler.data import Dataset, Group
from wheeler.evaluation.binding import Bind, regression
from wheeler.evaluation.squares import gain
from wheeler.fitting.context import Optimizer
from wheeler.fitting.optimizers import auto
from wheeler.forms import AnyForm
from wheeler.runs.submission import Likelihood

# Each point's arguments.
POINTS = {
    "partition": ("data",),
    "bind": ("equation", "group"),
    "score": ("form", "group", "fit"),
    "constrain": ("pred", "ctx"),
    "optimize": ("loss_fn", "ctx"),
    "metric": ("y_pred", "y_true"),
    "cluster_by": ("scores",),
}


@dataclass(frozen=True)
class Scorer:
    name: str = "default"
    fingerprint: str = "default"  # Changes with the objective, so that a run is never continued with another.
    likelihood: Likelihood = "gain"
    partition: Callable[[Group], Iterable[Group]] | None = None
    bind: Bind = regression
    score: Callable[..., float] = gain
    constrain: Callable[..., bool] | None = None
    optimize: Optimizer = auto
    metric: Callable[[Any, Any], float] | None = None  # What `fit` minimises, unless it is told otherwise.
    cluster_by: Callable[[Mapping[str, float]], Mapping[str, float]] | None = None
    # Gives a form constants of the scorer's own, avoiding the names that are taken.
    adapt: Callable[[AnyForm, Collection[str]], AnyForm] | None = None
    check: Callable[[Dataset], None] | None = None  # Raises InputError for data that it cannot score.
