"""A system that a task has fitted by itself, to see how it might be simpler."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wheeler import tuning
from wheeler.fitting.effort import FINALIST, Effort
from wheeler.fitting.engine import fit
from wheeler.fitting.fits import Fits
from wheeler.forms import Array
from wheeler.forms.system import Flow
from wheeler.models.model import Model
from wheeler.models.sample import Sample
from wheeler.proposers.rates.constraints import Prices, Quadratic, Roles
from wheeler.proposers.rates.drafts import Draft

_VAGUE = 0.5  # An error, as a share of its constant.
_RESOLUTION = 1e-13  # Of a group's sum of squares. Below it, residuals are the integrator's.


@dataclass(frozen=True, eq=False)
class Ground:
    """What a task needs to fit systems by itself."""

    sample: Sample  # In the units of its series, and with fixed weights that stand in for the noise.
    units: tuple[float, ...]
    flow: Flow
    prices: Prices
    taken: Collection[str]  # Names that constants must avoid.
    is_population: bool


@dataclass(frozen=True, eq=False)
class Trial:
    """A system that has been fitted by least squares."""

    draft: Draft
    fits: Fits
    ground: Ground

    @classmethod
    def of(cls, draft: Draft, ground: Ground, effort: Effort) -> "Trial":
        sample, system = ground.sample, replace(draft.system, flow=ground.flow, units=ground.units)
        if draft.values:
            fits = fit(Model(system), sample, effort, draft.theta)
        else:
            fits = fit(Model(system), sample, replace(effort, draws=FINALIST.draws))
        fits.loss[:] = np.maximum(fits.loss, _RESOLUTION * sample.scale)
        return cls(draft.at(fits.theta), fits, ground)

    @cached_property
    def cost(self) -> float:
        """In nats. A group that failed counts as far worse than the worst."""
        system, prices, found = self.draft.system, self.ground.prices, self.fits.found
        if not found.any():
            return math.inf
        variances = np.log(self.fits.loss / self.fits.observations)
        misfit = self.fits.observations @ np.where(found, variances, variances[found].max() + 1) / 2
        saved = (prices.own - prices.shared) * len(system.shared)
        return float(misfit + prices.own * len(system.constants) - saved + prices.unit * system.complexity)

    @cached_property
    def quadratic(self) -> Quadratic:
        """Of the groups that did not fail. Each one's level of noise leans on the others'."""
        fits, system = self.fits[self.fits.found], self.draft.system
        spare = np.maximum(fits.observations - len(system.constants) + len(system.shared), 0)
        typical = np.median(fits.loss / spare.clip(1))
        variances = (fits.loss + tuning.PRIOR_ROWS * typical) / (spare + tuning.PRIOR_ROWS) + 1e-300
        return Quadratic(fits.theta, fits.gram / variances[:, None, None])

    @cached_property
    def vagueness(self) -> Array:
        """By group: the largest relative error of a constant in a rate, if the group stood alone."""
        system, vagueness = self.draft.system, np.full(len(self.fits.loss), np.inf)
        free = self.quadratic.under(Roles.free(len(system.constants)))
        shares = np.nan_to_num(free.errors / np.abs(self.fits.theta[self.fits.found]), nan=1e9)
        proper = shares[:, np.isin(system.constants, system.proper_constants)]
        vagueness[self.fits.found] = proper.max(axis=1, initial=0)
        return vagueness

    @property
    def is_vague(self) -> bool:
        return len(self.vagueness) > 1 and bool(np.quantile(self.vagueness, 0.75, method="lower") > _VAGUE)
