"""The population from which each group's constants are drawn.

It is Gaussian in each constant's *coordinate*: the logarithm of its size, or the constant itself where its
sign may vary. The mean of a coordinate is an intercept, plus the effects of any covariates.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from wheeler.forms import Array
from wheeler.models.sample import Indices, Mask

# By column, a value for each group: numbers with NaN for what is missing, or words with "".
Attributes = Mapping[str, np.ndarray]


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
        """NaN where the column has none that can be used."""
        column = attributes[self.column]
        if self.shape == "level":
            return np.where(column == self.level, 1.0, np.where(np.isin(column, self.others), 0.0, np.nan))
        values = np.log(column / self.reference) if self.shape == "power" else column - self.reference
        return np.where(np.isfinite(values), values, np.nan)


class Design(NamedTuple):
    """A column for each coefficient: every constant's intercept, and then the terms."""

    values: Array  # (groups, coefficients)
    doubt: Array  # The same shape: the variance of a value that is missing, and 0 elsewhere.
    owners: Indices  # By coefficient: its constant's position.


@dataclass(frozen=True, eq=False, kw_only=True)
class Population:
    """Arrays follow the form's constants. One that is shared or fixed has no variance."""

    constants: tuple[str, ...]
    is_log: Mask
    units: Array  # A constant is its unit times its coordinate, or times the exponential of that.
    terms: tuple[Term, ...] = ()
    coefficients: Array  # The intercepts, and then the terms' effects.
    covariance: Array  # Of the coordinates, between groups.
    noise_variance: float  # Of a row of unit weight.

    def theta(self, coordinates: Array) -> Array:
        return self.units * np.where(self.is_log, np.exp(coordinates), coordinates)

    def coordinates(self, theta: Array) -> Array:
        """NaN for a constant of the wrong sign."""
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

    def design(self, attributes: Attributes, groups: int) -> Design:
        values, doubt = np.ones((groups, len(self.owners))), np.zeros((groups, len(self.owners)))
        for j, term in enumerate(self.terms, len(self.constants)):
            is_missing = np.isnan(known := term.values(attributes))
            values[:, j], doubt[:, j] = np.where(is_missing, term.mean, known), is_missing * term.variance
        return Design(values, doubt, self.owners)

    def means(self, design: Design) -> Array:
        """Of each group's coordinates, before its rows are seen."""
        return (design.values * self.coefficients) @ np.eye(len(self.constants))[design.owners]

    def covariances(self, design: Design) -> Array:
        """The same of their covariance: one for each group, or one for all."""
        if not design.doubt.any():
            return self.covariance
        identity = np.eye(len(self.constants))
        unexplained = (design.doubt * self.coefficients**2) @ identity[design.owners]
        return self.covariance + unexplained[:, :, None] * identity

    def having(self, terms: tuple[Term, ...]) -> "Population":
        """With these terms. Those that are new have no effect as yet."""
        known = dict(zip(self.terms, self.effects, strict=True))
        effects = [known.get(term, 0.0) for term in terms]
        return replace(self, terms=terms, coefficients=np.append(self.intercepts, effects))
