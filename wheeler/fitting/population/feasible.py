"""Keeps the steps of a population's fit within the model's bounds and requirements."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wheeler.fitting.population.mixed import Mixed
from wheeler.forms import Array, Form, evaluate
from wheeler.forms.jacobian import jacobian_at
from wheeler.models.model import Model
from wheeler.models.population import Population
from wheeler.models.requirement import MARGIN
from wheeler.models.sample import Indices

_PASSES = 4
_NEAR = 100 * MARGIN
_LONGEST = 1.0  # A step in a coordinate: a factor of e, or its unit and its own size.


@dataclass(frozen=True)
class Feasible:
    """Projects steps onto the limits: one that would break a limit ends at the likeliest point on it."""

    model: Model

    def theta(self, population: Population, coordinates: Array) -> Array:
        theta = population.theta(coordinates)
        return theta.clip(*self.limits) if self.model.bounds or self.model.fixed else theta

    def coefficients(self, mixed: Mixed) -> Array:
        """The population's next coefficients. The limits hold for its typical values too."""
        population, size = mixed.population, len(mixed.population.constants)
        now, best = population.coefficients, mixed.best_coefficients()
        if self._is_limited:
            best = self._projected(population, best[None], mixed.coefficient_covariance[None])[0]
        return now + (best - now) * _share(population, now[None, :size], (best - now)[None, :size])[0]

    def modes(self, mixed: Mixed, origin: Array) -> Array:
        """Each group's next coordinates."""
        modes = mixed.modes
        if self._is_limited:
            modes = self._projected(mixed.population, modes, mixed.posterior)
        return origin + (modes - origin) * _share(mixed.population, origin, modes - origin)

    def pressed(self, theta: Array) -> Indices:
        """By group: which requirement holds it on its boundary, or -1."""
        pressed, values = np.full(len(theta), -1), self.model.named(theta)
        for index, requirement in enumerate(self.model.require):
            pressed[evaluate(requirement.slack, values) < _NEAR * requirement.size(values)] = index
        return pressed

    @property
    def _is_limited(self) -> bool:
        return bool(self.model.bounds or self.model.require)

    @cached_property
    def limits(self) -> Array:
        # A logged fit has a fixed value for each group, and NaN for one that failed.
        fixed = {name: float(np.nanmax(values)) for name, values in self.model.fixed.items()}
        return self.model.fixing(fixed).limits(np.zeros(1, np.int64))[0]

    def _projected(self, population: Population, goal: Array, covariance: Array) -> Array:
        """Moves each goal back to any limit it breaks, by the way that its covariance makes cheapest."""
        size = len(population.constants)
        for _ in range(_PASSES):
            before = goal
            for j in range(len(self.model.bounds) + len(self.model.require)):
                excess, normal = self._excess(j, population, goal[:, :size])
                along = np.einsum("gij,gj->gi", covariance[:, :, :size], normal)
                distance = excess / (along[:, :size] * normal).sum(axis=1)
                if (is_broken := (excess != 0) & np.isfinite(distance)).any():
                    goal = goal - along * np.where(is_broken, distance, 0.0)[:, None]
            if goal is before:
                break
        return goal

    def _excess(self, j: int, population: Population, coordinates: Array) -> tuple[Array, Array]:
        """By how much the coordinates go beyond a bound or requirement, and the gradient of that."""
        model, theta = self.model, population.theta(coordinates)
        if j < len(model.bounds):
            is_it = np.array(population.constants) == list(model.bounds)[j]
            excess = coordinates - population.coordinates(theta.clip(*self.limits))
            is_outside = theta != theta.clip(*self.limits)
            return (excess * is_outside)[:, is_it][:, 0], np.broadcast_to(1.0 * is_it, theta.shape)
        requirement, nothing = model.require[j - len(model.bounds)], np.empty((len(theta), 0))
        slack = Form(requirement.slack, (), order=population.constants)
        short = slack.predict(nothing, theta) - MARGIN * requirement.size(model.named(theta))
        return short.clip(None, 0), jacobian_at(slack, nothing, theta) * population.slopes(theta)


def _share(population: Population, origin: Array, step: Array) -> Array:
    """The share of each step that lies within the trust region."""
    reach = _LONGEST * np.where(population.is_log, 1.0, 1 + np.abs(origin)) + 2 * population.spreads
    return 1 / np.abs(step / reach).max(axis=1, keepdims=True, initial=1.0)
