"""A form with every group's fit, and the line of the log that holds it. `lines.py` reads those."""

import gc
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from wheeler.data.schema import Schema
from wheeler.forms import Array, Form, parse
from wheeler.forms.system import System, parse_system
from wheeler.models.branch import Branch
from wheeler.models.ignored import NOTHING, Ignored
from wheeler.models.noise import Noise
from wheeler.models.population import PopulationEstimate
from wheeler.runs.quantities import Quantities
from wheeler.runs.systems import Sides

# What a scorer's numbers mean.
Likelihood = Literal[
    "gain",  # -ln(RSS/TSS)/2, or its like.
    "squares",  # Minus a multiple of the sum of squares.
    "log-likelihood",  # Per row.
    "unknown",
]
STATISTICS = ("df", "residual_sd", "r2", "chi2", "chi2_p", "lack_of_fit_p")


Count = Annotated[int, msgspec.Meta(ge=0, le=10**9)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Charges(msgspec.Struct, frozen=True, kw_only=True):
    """What a search's form pays for, beyond its constants. A run that lacks these is priced without."""

    size: Count  # The complexity that it pays for, which may be less than that of its spelling.
    inputs: Count  # How many it uses.
    # Numbers that are fitted constants in disguise, as in exp(Time) or x**0.77. A pinned one counts for less.
    loose: Amount = 0.0
    loose_size: Amount = 0.0  # The complexity that they would add as constants, counted likewise.
    spreads: Count = 0  # Variances and correlations, if the constants are drawn from a population.
    learnt_noise: bool = False  # If not, heavy tails raise its prices further.
    parochial: bool = False  # It is a classic law, but of one field only.
    unsound: Count = 0  # Groups that have rows enough, and in which a constant is not determined.


# What a form's value is to its scorer: the target, a rate of spikes, or the input of a `bind`.
Output = Literal["target", "rate", "bound"]
_Positive = Annotated[float, msgspec.Meta(gt=0)]


class Scoring(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a reader of the log, who runs no scorer, has to know of one that is not least squares."""

    output: Output = "target"
    ignored: Ignored = NOTHING
    luck: _Positive | None = None  # The share of the loss that a needless constant fits.
    support: float | None = None  # For spike trains: the mean log-likelihood of a group's counts.


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What it takes to rank a submission. Arrays have one value per group, NaN where the group failed."""

    id: int = -1
    expression: str | None  # A system's is its equations, between semicolons. The log has those apart.
    sides: Sides | None = None  # Only of a system.
    constants: tuple[str, ...]  # A system's end with its fitted starts, such as "x(0)".
    shared: tuple[str, ...] = ()
    complexity: int
    frequencies: int = 0  # Periodic functions whose frequency each group fits.
    kurtosis: float = math.nan  # Of the residuals, as a multiple of what Gaussian noise would give.
    origin: str = "user"
    law: str | None = None  # The name of a classic law.
    noise: Noise | None = None  # None if the fit was by a loss or weights of the scorer's own.
    charges: Charges | None = None
    scoring: Scoring | None = None
    checked: bool = False  # Fitted once more as `fit` would, since it leads. This line replaces the earlier.
    rows: NDArray[np.int64]
    censored: NDArray[np.int64] | None = None  # How many of those rows are limits, if any are.
    scores: Array
    losses: Array

    @property
    def measured(self) -> NDArray[np.int64]:
        """The rows that scores and losses count: all but the censored."""
        return self.rows if self.censored is None else self.rows - self.censored

    @property
    def failed(self) -> NDArray[np.bool_]:
        return np.isnan(self.scores)

    @property
    def is_baseline(self) -> bool:
        """Whether it is a constant for each group, which all other forms are measured against."""
        return self.origin == "baseline" and not self.shared

    @property
    def is_population(self) -> bool:
        """Whether a search weighed it as one."""
        return bool(self.charges and self.charges.spreads)

    def is_repeat_of(self, other: "Entry") -> bool:
        """Whether this is another fit of the same proposal."""
        is_same = (self.expression, self.shared) == (other.expression, other.shared)
        return is_same and self.origin == other.origin and self.expression is not None

    def form(self, inputs: Sequence[str]) -> Form:
        """The logged form, with its constants in the order of `theta`. A program has none."""
        assert self.expression is not None
        return replace(parse(self.expression, inputs, self.shared), order=self.constants)

    def system(self, columns: Schema) -> System:
        """The logged system, with its constants in the order of `theta`. It is not yet tied to any data."""
        assert self.sides and columns.timing
        inputs = [next(iter(columns.inputs)), *columns.timing.drivers]
        system = parse_system(self.sides.text, inputs, list(self.sides.measured), self.shared)
        return replace(system, order=self.constants)


@dataclass(frozen=True, kw_only=True)
class Submission(Entry):
    """One form with all its per-group results: a line of the log, and what `fit` returns."""

    fixed: tuple[str, ...] = ()  # Constants whose values were given.
    population: PopulationEstimate | None = None  # From which the groups' constants are drawn, if they are.
    quantities: Quantities | None = None  # Derived ones, intervals and tests, if any were asked for.
    transform: str | None = None  # Such as log(y): the scale of the fit. `expression` is solved for y.
    labels: tuple[str, ...]
    theta: Array  # (groups, constants)
    initial: Mapping[str, Array] = field(default_factory=dict)  # Each of a system's states, at the start.
    errors: Array  # Standard errors, NaN where there is none.
    statistics: Mapping[str, Array] = field(default_factory=dict)  # Those of STATISTICS that apply.
    overall: Mapping[str, float] = field(default_factory=dict)  # The same, over all groups.
    misses: bool = False  # The residuals follow a pattern that is not noise.
    other_branch: Branch | None = None
    failures: Mapping[int, str] = field(default_factory=dict)  # Reasons, by the group's position.
    flags: Mapping[int, list[str]] = field(default_factory=dict)  # Cautions about fits that did not fail.
    island: int | None = None  # None stands for all.
    source: str | None = None  # The code of a program that is no expression.
    notes: tuple[str, ...] = ()  # For the user, such as which optimizer was chosen. Not logged.

    @property
    def own(self) -> list[int]:
        """The positions of the constants that each group fits for itself."""
        return [j for j, name in enumerate(self.constants) if name not in (*self.shared, *self.fixed)]

    def _groups_as_dicts(self) -> dict[str, Any]:
        names = self.constants
        columns = map(_as_lists, (self.theta, self.errors, self.scores, self.losses))
        with _no_collection():
            groups = [
                {
                    "constants": dict(zip(names, theta)),  # noqa: B905 (`strict` doubles the cost)
                    "errors": dict(zip(names, errors)),  # noqa: B905
                    "score": score,
                    "failure": None,
                    "rows": rows,
                    "loss": loss,
                }
                for theta, errors, score, loss, rows in zip(*columns, self.rows.tolist(), strict=True)
            ]
            for name, values in self.statistics.items():
                for group, value in zip(groups, _as_lists(values), strict=True):
                    group[name] = value
        for index in np.flatnonzero(~np.isfinite(self.theta).all(axis=1)).tolist():
            groups[index].update(constants=None, errors=None)
        if self.censored is not None:
            for group, count in zip(groups, self.censored.tolist(), strict=True):
                group["censored"] = count
        for index, flags in self.flags.items():
            groups[index]["flags"] = flags
        for index, reason in self.failures.items():
            groups[index].update(constants=None, errors=None, score=None, loss=None, failure=reason)
        return dict(zip(self.labels, groups, strict=True))

    def to_dict(self) -> dict[str, Any]:
        """Its line of the log. This is strict JSON, so None stands for what is not finite."""
        document = {
            "id": self.id,
            "expression": self.expression,
            "constants": list(self.constants),
            "shared": list(self.shared),
            "fixed": list(self.fixed),
            "noise": msgspec.json.decode(msgspec.json.encode(self.noise)),
            "overall": {name: value for name, value in self.overall.items() if math.isfinite(value)},
            "misses": self.misses,
            "other_branch": msgspec.json.decode(msgspec.json.encode(self.other_branch)),
            **({"charges": msgspec.to_builtins(self.charges)} if self.charges else {}),
            **({"scoring": msgspec.to_builtins(self.scoring)} if self.scoring else {}),
            **({"transform": self.transform} if self.transform else {}),
            **({"checked": True} if self.checked else {}),
            "law": self.law,
            "origin": self.origin,
            "island": self.island,
            "complexity": self.complexity,
            "frequencies": self.frequencies,
            "kurtosis": self.kurtosis if math.isfinite(self.kurtosis) else None,
            **({"source": self.source} if self.source else {}),
            **(self.population.to_dict(self.fixed) if self.population else {}),
            "groups": self._groups_as_dicts(),
        }
        document = self.quantities.added_to(document) if self.quantities else document
        return self.sides.added_to(document, self.initial) if self.sides else document


@contextmanager
def _no_collection() -> Iterator[None]:
    """Pauses the garbage collector, which would take longer over 100,000 dictionaries than making them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _as_lists(values: Array) -> list[Any]:
    finite = np.isfinite(values)
    return (values if finite.all() else np.where(finite, values, np.array(None))).tolist()
