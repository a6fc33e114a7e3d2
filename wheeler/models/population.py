"""The population from which each group's constants are drawn.

It is Gaussian in each constant's *coordinate*: the logarithm of its size, or the constant itself where its
sign may vary. The mean of a coordinate is an intercept, plus the effects of any covariates.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from wheeler.forms import Array
from wheeler.models.sample import Indices, Mask

FEWEST_GROUPS = 3
FALSE_ALARMS = 0.05  # The chance that any idle effect is kept, however many are tested (Bonferroni).

# By column, a value for each group: numbers with NaN for what is missing, or words with "".
Attributes = Mapping[str, np.ndarray]


def as_words(column: np.ndarray) -> np.ndarray:
    """A column's values as text, since numbers may be codes for levels."""
    if column.dtype != float:
        return column
    return np.array(["" if np.isnan(value) else f"{value:.15g}" for value in column], dtype=object)


class Term(msgspec.Struct, frozen=True, kw_only=True):
    """One way in which a constant may depend on a column. It is zero at the column's `reference`."""

    constant: str
    column: str
    shape: Literal["power", "slope", "level"]
    reference: float | str  # The median, or the first level.
    level: str | None = None
    others: tuple[str, ...] = ()  # The column's other levels. Any word beyond those counts as missing.
    # Of the term over the groups that have a value. A group that has none is like one of them at random.
    mean: float = 0.0
    variance: float = 0.0

    @np.errstate(all="ignore")
    def values(self, attributes: Attributes) -> Array:
        """The term in each group, or NaN where its column has no value that can be used."""
        column = attributes[self.column]
        if self.shape == "level":
            column = as_words(column)
            return np.where(column == self.level, 1.0, np.where(np.isin(column, self.others), 0.0, np.nan))
        values = np.log(column / self.reference) if self.shape == "power" else column - self.reference
        return np.where(np.isfinite(values), values, np.nan)


class Design(NamedTuple):
    """The design matrix of the fixed effects: a column for every constant's intercept, and then each term."""

    values: Array  # (groups, coefficients)
    missing_variance: Array  # The same shape: the variance of a value that is missing, and 0 elsewhere.
    owners: Indices  # By coefficient: its constant's position.


@dataclass(frozen=True, eq=False, kw_only=True)
class Population:
    """The distribution of the groups' constants, with the noise's variance.

    Arrays follow the form's constants. One that is shared or fixed has no variance.
    """

    constants: tuple[str, ...]
    is_log: Mask
    units: Array  # A constant is its unit times its coordinate, or times the exponential of that.
    terms: tuple[Term, ...] = ()
    coefficients: Array  # The intercepts, and then the terms' effects.
    covariance: Array  # Of the coordinates, between groups.
    is_correlated: bool = True  # If not, that is diagonal.
    noise_variance: float  # Of a row of unit weight.

    @property
    def variances(self) -> int:
        """How many spreads and correlations are fitted."""
        drawn = int(self.is_drawn.sum())
        return drawn * (drawn + 1) // 2 if self.is_correlated else drawn

    @np.errstate(all="ignore")
    def theta(self, coordinates: Array) -> Array:
        return self.units * np.where(self.is_log, np.exp(coordinates), coordinates)

    @np.errstate(all="ignore")
    def coordinates(self, theta: Array) -> Array:
        """The constants on the scale on which they are Gaussian. NaN for one of the wrong sign."""
        scaled = theta / self.units
        return np.where(self.is_log, np.log(scaled), scaled)

    def slopes(self, theta: Array) -> Array:
        """Each constant's derivative by its coordinate."""
        return np.where(self.is_log, theta, self.units)

    @cached_property
    def spreads(self) -> Array:
        return np.sqrt(self.covariance.diagonal())

    @cached_property
    def is_drawn(self) -> Mask:
        return self.spreads > 0

    @property
    def intercepts(self) -> Array:
        return self.coefficients[: len(self.constants)]

    @property
    def effects(self) -> Array:
        return self.coefficients[len(self.constants) :]

    @cached_property
    def owners(self) -> Indices:
        """By coefficient: its constant's position."""
        names = (*self.constants, *(term.constant for term in self.terms))
        return np.array([self.constants.index(name) for name in names], dtype=np.int64)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(term.column for term in self.terms))

    def design(self, attributes: Attributes, groups: int) -> Design:
        values, missing = np.ones((groups, len(self.owners))), np.zeros((groups, len(self.owners)))
        for j, term in enumerate(self.terms, len(self.constants)):
            is_missing = np.isnan(known := term.values(attributes))
            values[:, j], missing[:, j] = np.where(is_missing, term.mean, known), is_missing * term.variance
        return Design(values, missing, self.owners)

    def means(self, design: Design) -> Array:
        """The prior mean of each group's coordinates, given its covariates."""
        return (design.values * self.coefficients) @ np.eye(len(self.constants))[design.owners]

    def covariances(self, design: Design) -> Array:
        """The coordinates' prior covariance: one for all groups, or one each if a covariate is missing."""
        if not design.missing_variance.any():
            return self.covariance
        identity = np.eye(len(self.constants))
        unexplained = (design.missing_variance * self.coefficients**2) @ identity[design.owners]
        return self.covariance + unexplained[:, :, None] * identity

    def having(self, terms: tuple[Term, ...]) -> "Population":
        """The population with just these terms. Those that are new have no effect as yet."""
        known = dict(zip(self.terms, self.effects, strict=True))
        effects = [known.get(term, 0.0) for term in terms]
        return replace(self, terms=terms, coefficients=np.append(self.intercepts, effects))


class Effect(msgspec.Struct, frozen=True, kw_only=True):
    """The test of one term. Its numbers are None if it could not be tested."""

    constant: str
    column: str
    level: str | None = None
    value: float | None = None  # On the log scale an exponent, or the logarithm of a ratio.
    error: float | None = None
    p: float | None = None  # Of the column as a whole, with the groups as the units.
    kept: bool = False
    shape: Literal["power", "slope", "level"] | None = None
    reference: float | str | None = None
    interval: tuple[float, float] | None = None  # 95%.


@dataclass(frozen=True, eq=False, kw_only=True)
class PopulationEstimate:
    """A fitted population and how well it is known: what a result reports, and the log keeps."""

    population: Population
    groups: int
    noise_freedom: float  # The degrees of freedom behind the noise's level.
    coefficient_covariance: Array
    factor_covariance: Array  # Of the variance parameters, in the order of `Mixed.scoring`.
    is_determined: Mask  # By constant. One that is fixed is not.
    intervals: Array  # By constant: the typical value's, at 95%.
    spread_intervals: Array  # The same of the coordinates' spreads.
    hidden_variance: Array  # By constant: what a variance near zero may lack, since it cannot err downwards.
    shrinkage: Array  # By constant: 0 if the groups' own rows fix it, and 1 if they say nothing.
    effects: tuple[Effect, ...] = ()
    tests: int = 0  # How many pairs of a constant and a column were tried.
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        """Check the arrays' shapes, since they may come from a stranger's folder."""
        population = self.population
        size, count = len(population.constants), len(population.owners)
        shapes = [
            *((each, (size,)) for each in (population.is_log, population.units, self.is_determined)),
            *((each, (size,)) for each in (self.hidden_variance, self.shrinkage)),
            *((each, (size, 2)) for each in (self.intervals, self.spread_intervals)),
            (population.covariance, (size, size)),
            (population.coefficients, (count,)),
            (self.coefficient_covariance, (count, count)),
            (self.factor_covariance, (population.variances + 1,) * 2),
        ]
        if any(array.shape != shape for array, shape in shapes) or not population.noise_variance > 0:
            raise ValueError("the population's arrays do not match its constants")

    @property
    def typical(self) -> Array:
        """The median of each constant, among groups that have every column's reference value."""
        return self.population.theta(self.population.intercepts)

    @property
    def typical_covariance(self) -> Array:
        slopes, size = self.population.slopes(self.typical), len(self.typical)
        return self.coefficient_covariance[:size, :size] * np.outer(slopes, slopes)

    @property
    @np.errstate(all="ignore")
    def errors(self) -> Array:
        """The standard errors of the typical values."""
        errors = np.sqrt(self.coefficient_covariance.diagonal()[: len(self.typical)])
        return np.where(self.is_determined, errors * np.abs(self.population.slopes(self.typical)), np.nan)

    @property
    def freedom(self) -> int:
        """The degrees of freedom for Student's t of the typical values."""
        return max(self.groups - int(np.bincount(self.population.owners).max()), 1)

    @property
    def spread_units(self) -> Array:
        """The units in which spreads are reported: the constant's own, or 1 for a logarithm."""
        return np.where(self.population.is_log, 1.0, self.population.units)

    @property
    def correlations(self) -> Array:
        spreads = np.where(self.population.is_drawn, self.population.spreads, np.nan)
        return self.population.covariance / np.outer(spreads, spreads)

    def to_dict(self, fixed: Collection[str]) -> dict[str, Any]:
        """The keys that a submission gains. The last has all that it takes to fit a new group."""
        population, units = self.population, self.spread_units
        drawn = [(j, name) for j, name in enumerate(population.constants) if population.is_drawn[j]]
        summary = {
            name: {
                "typical": self.typical[j],
                "error": self.errors[j],
                "spread": population.spreads[j] * units[j],
                "scale": "log" if population.is_log[j] else "linear",
                "interval": self.intervals[j],
                "spread_interval": self.spread_intervals[j] * units[j],
                "shrinkage": self.shrinkage[j],
                "correlations": {
                    other: self.correlations[j, i] for i, other in drawn if i != j and population.is_drawn[j]
                },
            }
            for j, name in enumerate(population.constants)
            if name not in fixed
        }
        document = {"population": summary, "effects": self.effects, "population_estimate": self}
        return dict(msgspec.json.decode(msgspec.json.encode(document, enc_hook=lambda array: array.tolist())))


def read_array(_: type, values: Any) -> np.ndarray:
    """The `dec_hook` with which msgspec reads a `PopulationEstimate`."""
    array = np.array(values)
    return array if array.dtype == bool else array.astype(float)
