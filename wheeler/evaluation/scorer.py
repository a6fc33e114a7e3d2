"""A scorer: the five plug-in points, each of which may be left at its default."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from wheeler.data import Dataset, Group
from wheeler.evaluation.binding import Bind
from wheeler.evaluation.scores import LossScore, gain
from wheeler.fitting.context import Optimizer
from wheeler.fitting.optimizers import ON_THE_ENGINE
from wheeler.forms import AnyForm
from wheeler.inference.learning import Unknown
from wheeler.models.noise import EVEN, Noise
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
    """What "fits well" means. The evaluator picks its path by what a scorer declares here."""

    name: str = "default"
    fingerprint: str = "default"  # Changes with the objective, so that a run is never continued with another.
    likelihood: Likelihood = "gain"
    noise: Noise = EVEN  # What a plain call of `fit` assumes.
    unknown: Unknown = Unknown.LEVELS | Unknown.KIND  # What of that is learnt, if the score is a LossScore.
    partition: Callable[[Group], Iterable[Group]] | None = None
    bind: Bind | None = None  # By default, a value for each row is compared with the target.
    score: Callable[..., float] = gain
    constrain: Callable[..., bool] | None = None
    optimize: str | Optimizer = "auto"  # A name in OPTIMIZERS, or a function.
    metric: Callable[[Any, Any], float] | None = None  # What `fit` minimises, unless it is told otherwise.
    cluster_by: Callable[[Mapping[str, float]], Mapping[str, float]] | None = None
    # Gives a form constants of the scorer's own, avoiding the names that are taken.
    adapt: Callable[[AnyForm, Collection[str]], AnyForm] | None = None
    check: Callable[[Dataset], None] | None = None  # Raises InputError for data that it cannot score.

    @property
    def is_row_by_row(self) -> bool:
        """Whether some of a group's rows can speak for them all. Those of a trace cannot."""
        return self.bind is None

    @property
    def optimizes_on_the_engine(self) -> bool:
        return self.optimize in ON_THE_ENGINE

    @property
    def is_batched(self) -> bool:
        """Whether the engine can do all the work, with no Python for each group."""
        is_plain = self.is_row_by_row and not (self.metric or self.constrain)
        return is_plain and self.optimizes_on_the_engine and isinstance(self.score, LossScore)
