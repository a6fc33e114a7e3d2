"""Lindstrom and Bates's (1990) alternation between a population and its members.

Each round linearises every group at its present constants, improves the population as if the model were
linear, and moves each group to the constants that are likeliest under it. Of the form it needs only a
`Response`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wheeler.fitting.engine import normal_equations
from wheeler.fitting.gaps import arbitrary_theta, off_the_gaps
from wheeler.fitting.population.feasible import Feasible
from wheeler.fitting.population.mixed import Mixed
from wheeler.fitting.population.weights import Weighting
from wheeler.fitting.whitening import whitened_gram
from wheeler.forms import Array
from wheeler.forms.jacobian import jacobian_at
from wheeler.forms.system import Smooth
from wheeler.models.model import Model, Role
from wheeler.models.noise import Noise
from wheeler.models.population import Attributes, Design, Population
from wheeler.models.sample import Indices, Mask, Sample

_ATTEMPTS = 2  # Steps that a group may try in one round. Then it stays where it is.
_SLOWEST = 0.03  # The least share of its step that the population takes.
_SETBACK = 3.0  # Nats that a round may lose, beside what it promised, before it is taken back.
_REACH = 5.0  # All later rounds seldom gain more than so many times what the last one did.
_TREMBLING = 0.1  # Nats. Rounds that run out while they promise less than this have converged.
_HUGE = 1e100  # Squares beyond so many variances count as not finite.
_RESOLUTION = 1e-12  # The least variance of the noise, as a share of the target's mean square.


class Goal(NamedTuple):
    """When an iteration stops."""

    tolerance: float  # Once a round promises fewer nats.
    rounds: int
    rival: float = -np.inf  # Or once this evidence is out of reach.


ROUGH, CLOSE, FINE = Goal(0.5, 12), Goal(0.03, 30), Goal(1e-4, 60)


class Response(NamedTuple):
    """All that is asked of a form. Both take a theta for each group."""

    predict: Callable[[Array], Array]  # By row.
    gram: Callable[..., Array]  # The normal equations, given the rows' weights, and any working targets.

    @classmethod
    def of(cls, model: Model, sample: Sample) -> "Response":
        """The form on these rows. Under drift they are whitened, for generalised least squares."""
        form, drift = model.form, model.noise.drift
        assert isinstance(form, Smooth)
        sample = off_the_gaps(model, sample, np.arange(len(sample))) or sample

        def predict(theta: Array) -> Array:
            return form.predict(sample.X, sample.each(theta))

        def whitened(theta: Array, weights: Array, targets: Array = sample.y) -> Array:
            assert drift
            columns = np.column_stack(
                [jacobian_at(form, sample.X, sample.each(theta)), targets - predict(theta)]
            )
            return whitened_gram(sample, drift, columns * np.sqrt(weights)[:, None])

        return cls(predict, whitened if drift else normal_equations(form, sample))


@dataclass(frozen=True, eq=False)
class PopulationFit:
    """A population, and each group's likeliest constants under it. Arrays are by group."""

    cohort: "Cohort"
    mixed: Mixed
    weighting: Weighting
    found: Mask  # False where the form is not finite. Such a group has no say.
    converged: bool = False
    pace: Array | float = 1.0  # The share of its next step that a group will try.

    @property
    def population(self) -> Population:
        return self.mixed.population

    @cached_property
    def theta(self) -> Array:
        theta = self.cohort.feasible.theta(self.population, self.mixed.coordinates)
        return np.where(self.found[:, None], theta, np.nan)

    @cached_property
    def predicted(self) -> Array:
        """By row."""
        return self.cohort.response.predict(self.theta)

    @cached_property
    def mahalanobis(self) -> Array:
        return self.mixed.mahalanobis(self.mixed.coordinates)

    @cached_property
    def cost(self) -> Array:
        """The penalised sum of squares that a group's constants minimise. It is about χ² on its rows."""
        squares = self.mixed.gram[:, -1, -1] / self.population.noise_variance
        return np.where(self.found, squares + self.mahalanobis, np.inf)

    @property
    def is_unlikely(self) -> Mask:
        """Whether a group is far from any curve that the population and the noise would give."""
        sizes = self.cohort.sample.sizes
        return self.cost > 2 * sizes + 6 * np.sqrt(2 * sizes) + 6

    @cached_property
    def log_likelihood(self) -> Array:
        """Laplace's evidence for each group's rows, with its constants integrated out. NaN if it failed."""
        deviance = self.cost + self.mixed.log_determinant
        return np.where(self.found, self.weighting.log_normaliser - deviance / 2, np.nan)

    @property
    def parameters(self) -> int:
        """Typical values, effects, spreads and correlations, and the noise's level unless it is known."""
        model = self.cohort.model
        coefficients = len(self.population.coefficients) - len(model.fixed)
        return coefficients + self.population.variances + (not model.noise.is_known)

    def merit(self, bonus: float = 0.0) -> tuple[int, float]:
        """A key to choose among fits of one sample: the groups that are fitted, and then the evidence."""
        return int(self.found.sum()), float(np.nansum(self.log_likelihood)) + bonus

    @cached_property
    def linear_evidence(self) -> float:
        """The evidence after one more step of every group, if the model is as linear as it seems."""
        return float((self.mixed.linear_log_likelihood() + self.weighting.log_normaliser)[self.found].sum())

    @cached_property
    def least_variance(self) -> float:
        """A floor under the noise's variance, which exact data would take to zero."""
        cohort = self.cohort
        squares = float(self.weighting.weights @ cohort.sample.y**2) / len(cohort.sample.y)
        return 0.0 if cohort.model.noise.is_known else _RESOLUTION * (squares or 1.0)

    @property
    def noise_is_given(self) -> bool:
        return self.cohort.model.noise.is_known or self.population.noise_variance <= self.least_variance

    def improved(self, goal: Goal) -> "PopulationFit":
        """The population and its members, fitted together from here."""
        fit, rate, before, hope = self, 1.0, None, np.inf
        for _ in range(goal.rounds if self.found.any() else 0):
            mixed = fit.mixed
            shift = fit.cohort.feasible.coefficients(mixed) - mixed.population.coefficients
            centred = mixed.with_coefficients(mixed.population.coefficients + rate * shift)
            scoring = centred.scoring(fit.noise_is_given)
            step, gradient = scoring.step(), np.append(mixed.information @ shift, scoring.gradient)
            promise = float(np.append(shift, step) @ gradient) / 2
            if not math.isfinite(promise):
                break
            moved, gain = fit._moved(
                centred, scoring.moved(centred.population, rate * step, fit.least_variance)
            )
            if rate > _SLOWEST and not _holds_up(moved, fit, _SETBACK + promise):
                rate /= 3
                continue
            # The same precision in each of many groups adds up to more nats.
            if (hope := promise + gain / max(len(fit.found) / 100, 1)) < goal.tolerance:
                return replace(moved, converged=True)
            progress = abs(moved.linear_evidence - fit.linear_evidence) + _SETBACK
            if before is not None and moved.linear_evidence + _REACH * progress < goal.rival:
                return replace(moved, converged=False)
            # A step that undoes the last one shows that the linearisation swings with it.
            swings = before is not None and before @ gradient < -promise
            rate = max(rate / 2, _SLOWEST) if swings else min(1.25 * rate, 1.0)
            fit, before = moved, np.append(shift, step)
        # At a kink in the form, the rounds never end, but oscillate about the optimum.
        return replace(fit, converged=hope < _TREMBLING)

    def conditional(self, goal: Goal) -> "PopulationFit":
        """Each group's likeliest constants, under a population that stays as it is."""
        fit = self
        for _ in range(goal.rounds):
            fit, gain = fit._moved(fit.mixed, fit.population)
            if gain < goal.tolerance:
                return replace(fit, converged=True)
        return fit

    def taking(self, other: "PopulationFit", groups: Mask) -> "PopulationFit":
        """This fit, with some groups' constants taken from another under the same population."""
        if not groups.any():
            return self
        return self.at(np.where(groups[:, None], other.mixed.coordinates, self.mixed.coordinates))

    def at(self, coordinates: Array) -> "PopulationFit":
        """This fit with the groups moved to these coordinates, and their rows weighted anew."""
        weighting = self.cohort.weighting(self.population, coordinates, self)
        return self.cohort.linearised(self.population, self.mixed.design, coordinates, weighting)

    def _moved(self, mixed: Mixed, population: Population) -> tuple["PopulationFit", float]:
        """The groups after a step to their modes under `mixed`, and the nats that the step was to gain."""
        cohort, here = self.cohort, mixed.coordinates
        origin = np.where(population.is_drawn & self.found[:, None], here, mixed.means)
        step, pace = cohort.feasible.modes(mixed, origin) - origin, np.ones(len(here)) * self.pace
        cost, is_stuck = mixed.squares(here) + mixed.mahalanobis(here), np.zeros(len(here), bool)
        for attempt in range(_ATTEMPTS + 1):
            coordinates = origin + (pace * ~is_stuck)[:, None] * step
            moved = cohort.linearised(mixed.population, mixed.design, coordinates, self.weighting)
            if attempt == _ATTEMPTS:
                break
            expected = mixed.squares(coordinates) + moved.mahalanobis
            change = np.abs(cost - expected) * self.found
            # A step that gains under a quarter of what was expected has overshot.
            if not (is_worse := self.found & ~(moved.cost <= expected + 0.75 * change + 1e-7)).any():
                break
            pace[is_worse] *= 0.3
            is_stuck = is_worse & (attempt == _ATTEMPTS - 1)
        weighting, gain = cohort.weighting(population, coordinates, self), float(change.sum()) / 2
        if weighting is not self.weighting:
            moved = cohort.linearised(population, mixed.design, coordinates, weighting)
            gain += float((np.log(weighting.weights / self.weighting.weights) ** 2).sum()) / 4
        after = replace(moved.mixed, population=population)
        pace = (1.5 * pace).clip(_SLOWEST**2, 1)
        return PopulationFit(cohort, after, weighting, moved.found, pace=pace), gain


def _holds_up(new: PopulationFit, old: PopulationFit, allowance: float) -> bool:
    """Whether a round lost little enough to keep. The alternation is not a strict ascent."""
    return (new.found.sum(), new.linear_evidence + allowance) >= (old.found.sum(), old.linear_evidence)


@dataclass(frozen=True, eq=False)
class Cohort:
    """A model, and the groups to which it is fitted as a population. Use it under `np.errstate`."""

    model: Model
    sample: Sample
    response: Response
    attributes: Attributes = field(default_factory=dict)

    @classmethod
    def of(cls, model: Model, sample: Sample, attributes: Attributes | None = None) -> "Cohort":
        return cls(model, sample, Response.of(model, sample), attributes or {})

    def under(self, noise: Noise) -> "Cohort":
        model = replace(self.model, noise=noise)
        response = self.response if noise.drift == self.model.noise.drift else Response.of(model, self.sample)
        return replace(self, model=model, response=response)

    @cached_property
    def feasible(self) -> Feasible:
        return Feasible(self.model)

    def at(self, population: Population, theta: Array | None = None) -> PopulationFit:
        """Each group at its theta, or at the population's mean where that cannot be."""
        design = population.design(self.attributes, len(self.sample))
        coordinates = means = population.means(design)
        if theta is not None:
            coordinates = population.coordinates(theta)
            coordinates = np.where(population.is_drawn & np.isfinite(coordinates), coordinates, means)
        return self.linearised(population, design, coordinates, self.weighting(population, coordinates))

    def linearised(
        self, population: Population, design: Design, coordinates: Array, weighting: Weighting
    ) -> PopulationFit:
        theta = self.feasible.theta(population, coordinates)
        slopes = np.ones((len(theta), theta.shape[1] + 1))
        slopes[:, :-1] = population.slopes(theta) * self._is_free
        limits, weights = weighting.limits, weighting.weights
        working = (weights * limits.shares, limits.targets) if limits else (weights,)
        gram = self.response.gram(theta, *working) * slopes[:, :, None] * slopes[:, None, :]
        found = (np.einsum("gii->g", gram) < _HUGE * population.noise_variance) & self.model.holds(theta)
        gram[~found] = 0.0
        rows = weighting.rows(self.sample) - self._idle
        mixed = Mixed(population, design, coordinates, gram, rows * found, self._idle * found)
        return PopulationFit(self, mixed, weighting, found)

    def weighting(
        self, population: Population, coordinates: Array, last: PopulationFit | None = None
    ) -> Weighting:
        """The rows' weights here. Outliers and the groups' levels are judged only after a `last` fit."""
        noise, sample = self.model.noise, self.sample
        if noise.is_even and sample.censored is None:
            return last.weighting if last else Weighting.even(noise, sample)
        predicted = self.response.predict(self.feasible.theta(population, coordinates))
        before, used = (
            (last.weighting, last.mixed.effective_constants) if last else (None, np.zeros(len(sample)))
        )
        return Weighting.of(noise, sample, predicted, self.is_blank, population.noise_variance, before, used)

    @cached_property
    def is_blank(self) -> Mask:
        """By row: whether the curve is zero there whatever the constants are, as it is before a dose."""
        theta = np.tile(arbitrary_theta(len(self._is_free)), (len(self.sample), 1))
        is_zero = self.response.predict(theta) == 0
        if not is_zero.any():
            return is_zero
        # Constants of another size tell a true zero from an underflow.
        return is_zero & (self.response.predict(1e-9 * theta) == 0) & ~is_zero.all()

    @cached_property
    def _idle(self) -> Indices:
        """By group: its blank rows that hold a zero. They must not make the noise look small."""
        is_zero = self.sample.y == 0
        return self.sample.sums(1 * (is_zero & self.is_blank if is_zero.any() else is_zero)).astype(np.int64)

    @cached_property
    def _is_free(self) -> Mask:
        return ~self.model.having(Role.FIXED)
