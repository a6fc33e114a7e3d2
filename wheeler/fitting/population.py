"""A nonlinear mixed-effects fit, by Lindstrom and Bates's (1990) alternation.

Each round linearises every group at its present constants, improves the population as if the model were
linear (`mixed.py`), and moves each group to the constants that are likeliest under it. Of the form it needs
only a `Response`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wheeler.fitting.effort import REFINE
from wheeler.fitting.feasible import Feasible
from wheeler.fitting.mixed import Mixed
from wheeler.fitting.multistart import fit_separately
from wheeler.fitting.problem import prepare
from wheeler.fitting.rows import Rows
from wheeler.forms import Array, Form
from wheeler.models.model import Model, Role
from wheeler.models.population import Attributes, Design, Population
from wheeler.models.sample import Mask, Sample
from wheeler.models.scatter import Scatter

_HALVINGS = 5
_PRECISION = 1e-14  # The least variance of the noise, as a share of the target's mean square.


class Response(NamedTuple):
    """All that is asked of a form. Both take a theta for each group."""

    predict: Callable[[Array], Array]  # By row.
    gram: Callable[[Array, Array], Array]  # Given each row's weight too: as in `Fits`.

    @classmethod
    def of(cls, form: Form, sample: Sample) -> "Response":
        prepare()
        rows, effort = Rows.of(sample), replace(REFINE, keep_branch=True)

        def gram(theta: Array, weights: Array) -> Array:
            held = Model(form, fixed=dict(zip(form.constants, theta.T, strict=True)))
            some = rows if weights is sample.weights else rows.weighted(weights, sample)
            fits = fit_separately(held, some, effort, theta)
            return np.where(fits.found[:, None, None], fits.gram, np.nan)

        return cls(lambda theta: form.predict(sample.X, sample.each(theta)), gram)


class Weighting(NamedTuple):
    """The rows' weights under the noise."""

    weights: Array
    credit: Array  # By group: what they add to the log-likelihood.


@dataclass(frozen=True, eq=False)
class PopulationFit:
    """A population, and each group's likeliest constants under it. Arrays are by group."""

    study: "Study"
    mixed: Mixed
    weighting: Weighting
    found: Mask  # False where the form is not finite. Such a group has no say.
    converged: bool = False

    @property
    def population(self) -> Population:
        return self.mixed.population

    @cached_property
    def theta(self) -> Array:
        theta = self.study.feasible.theta(self.population, self.mixed.coordinates)
        return np.where(self.found[:, None], theta, np.nan)

    @cached_property
    def log_likelihood(self) -> Array:
        """Laplace's evidence for each group's rows, with its constants integrated out. NaN if it failed."""
        return np.where(self.found, self.mixed.log_likelihood() + self.weighting.credit, np.nan)

    @property
    def parameters(self) -> int:
        """Typical values, effects, spreads and correlations, and the noise's level unless it is known."""
        model, drawn = self.study.model, int(self.population.is_drawn.sum())
        coefficients = len(self.population.coefficients) - len(model.fixed)
        return coefficients + drawn * (drawn + 1) // 2 + (not model.noise.is_known)

    @property
    def merit(self) -> tuple[int, float]:
        """To choose among fits of one model."""
        return int(self.found.sum()), float(np.nansum(self.log_likelihood))


@dataclass(frozen=True, eq=False)
class Study:
    """A model, and the groups to which it is fitted as a population. Use it under `np.errstate`."""

    model: Model
    sample: Sample
    response: Response
    attributes: Attributes = field(default_factory=dict)

    @classmethod
    def of(cls, model: Model, sample: Sample, attributes: Attributes | None = None) -> "Study":
        assert isinstance(model.form, Form)
        return cls(model, sample, Response.of(model.form, sample), attributes or {})

    @cached_property
    def feasible(self) -> Feasible:
        return Feasible(self.model)

    def at(self, population: Population, *guesses: Array) -> PopulationFit:
        """Each group at the best of these thetas, or at the population's mean if that is better."""
        design = population.design(self.attributes, len(self.sample))
        means = population.means(design)
        tried = [np.where(population.is_drawn, population.coordinates(each), means) for each in guesses]
        tried = [*(np.where(np.isfinite(each), each, means) for each in tried), means]
        weighting = self.weighting(population, tried[0])
        fit = self.linearised(population, design, tried[0], weighting)
        for coordinates in tried[1:]:
            other = self.linearised(population, design, coordinates, weighting)
            fit = self._chosen(_cost(other) < _cost(fit), other, fit)
        return fit

    def fitted(self, fit: PopulationFit, tolerance: float, rounds: int) -> PopulationFit:
        """Go on from a fit of this study, until a round promises fewer nats than the tolerance."""
        rate, before = 1.0, None
        for _ in range(rounds):
            if not fit.found.any():
                break
            mixed = fit.mixed
            best = self.feasible.coefficients(mixed)
            shift = best - mixed.population.coefficients
            centred = mixed.with_coefficients(best - shift * (1 - rate))
            scoring = centred.scoring(self._noise_is_given(fit))
            step = scoring.step()
            # A step that undoes the last one shows that the linearisation swings with it.
            heading = np.append(shift, step)
            gradient = np.append(mixed.information @ shift, scoring.gradient)
            promise = heading @ gradient / 2
            if before is not None:
                rate = max(rate / 2, 0.05) if before @ gradient < -promise else min(1.25 * rate, 1.0)
            before = heading
            fit, gained = self._moved(
                fit, centred, self._floored(scoring.moved(centred.population, rate * step), fit)
            )
            if promise + gained < tolerance:
                return replace(fit, converged=True)
        return fit

    def conditional(self, fit: PopulationFit, tolerance: float = 1e-4, rounds: int = 60) -> PopulationFit:
        """Each group's likeliest constants, under a population that stays as it is."""
        for _ in range(rounds):
            fit, gained = self._moved(fit, fit.mixed, fit.population)
            if gained < tolerance:
                return replace(fit, converged=True)
        return fit

    def best_of(self, first: PopulationFit, second: PopulationFit) -> PopulationFit:
        """Group by group, of two fits under one population."""
        better = (
            np.nan_to_num(second.log_likelihood, nan=-np.inf)
            > np.nan_to_num(first.log_likelihood, nan=-np.inf) + 0.5
        )
        return self._chosen(better, second, first) if better.any() else first

    def linearised(
        self, population: Population, design: Design, coordinates: Array, weighting: Weighting
    ) -> PopulationFit:
        theta = self.feasible.theta(population, coordinates)
        slopes = np.ones((len(theta), theta.shape[1] + 1))
        slopes[:, :-1] = population.slopes(theta) * self._is_free
        gram = self.response.gram(theta, weighting.weights) * slopes[:, :, None] * slopes[:, None, :]
        found = np.isfinite(gram.sum(axis=(1, 2))) & self.model.holds(theta)
        gram[~found] = 0.0
        mixed = Mixed(population, design, coordinates, gram, self.sample.sizes * found)
        return PopulationFit(self, mixed, weighting, found)

    def weighting(
        self, population: Population, coordinates: Array, last: PopulationFit | None = None
    ) -> Weighting:
        """Outliers and the groups' levels are judged from the `last` fit's weights, and without it ignored.

        Either is a hidden factor in the variance, and its credit is the variational bound.
        """
        noise, sample = self.model.noise, self.sample
        if noise.is_even and not noise.counts:
            return (
                last.weighting if last else Weighting(sample.weights, sample.sums(np.log(sample.weights)) / 2)
            )
        predicted = self.response.predict(self.feasible.theta(population, coordinates))
        predicted = np.where(np.isfinite(predicted), predicted, sample.y)
        weights = sample.weights / Scatter(noise, sample, predicted, 0).variance
        prior = None if noise.is_known else noise.levels
        if prior:
            weights = weights / sample.each(prior.typical * sample.magnitude**prior.slope)
        credit = np.zeros(len(sample))
        squares = weights * (sample.y - predicted) ** 2 / population.noise_variance
        if last and (prior or noise.tails):
            # The curve is in doubt too, so a row's true error is expected to exceed its residual.
            squares += sample.each(last.mixed.used / sample.sums(last.weighting.weights / weights))
            level = last.weighting.weights / weights
            if prior:
                trusted = squares * level / sample.each(sample.means(level)) if noise.tails else squares
                trust = (prior.freedom + sample.sizes) / (prior.freedom + sample.sums(trusted))
                credit += _hidden_factor(trust, prior.freedom, sample.sizes)
                weights, squares = weights * sample.each(trust), squares * sample.each(trust)
            if noise.tails:
                trust = (noise.tails + 1) / (noise.tails + squares)
                credit += sample.sums(_hidden_factor(trust, noise.tails, np.ones(1)))
                weights = weights * trust
        if noise.counts and noise.is_known:
            return Weighting(
                weights, sample.sums(_poisson(sample.y, 1 / weights) + (squares + math.log(2 * math.pi)) / 2)
            )
        return Weighting(weights, credit + sample.sums(np.log(weights)) / 2)

    def _moved(self, fit: PopulationFit, mixed: Mixed, population: Population) -> tuple[PopulationFit, float]:
        """The groups after a step to their modes under `mixed`, and the nats that it was to gain."""
        design, here = mixed.design, mixed.coordinates
        origin = np.where(population.is_drawn & fit.found[:, None], here, mixed.means)
        step = self.feasible.modes(mixed, origin) - origin
        cost = mixed.squares(here) + mixed.surprise(here)
        share, hope = np.ones(len(here)), 0.0
        for halvings in range(_HALVINGS + 1):
            coordinates = origin + share[:, None] * step
            moved = self.linearised(mixed.population, design, coordinates, fit.weighting)
            expected = mixed.squares(coordinates) + (surprise := mixed.surprise(coordinates))
            hope = hope or float(np.abs(cost - expected).sum()) / 2
            actual = moved.mixed.gram[:, -1, -1] / mixed.population.noise_variance + surprise
            is_worse = fit.found & ~(
                moved.found & (actual <= expected + 0.75 * np.abs(cost - expected) + 1e-6)
            )
            if not is_worse.any():
                break
            share[is_worse] *= 0.3 if halvings < _HALVINGS - 1 else 0.0
        weighting = self.weighting(population, coordinates, replace(fit, mixed=mixed))
        if weighting is fit.weighting:
            return replace(moved, mixed=replace(moved.mixed, population=population)), hope
        change = np.log(weighting.weights / fit.weighting.weights)
        return self.linearised(population, design, coordinates, weighting), hope + float(change @ change) / 4

    def _chosen(self, groups: Mask, these: PopulationFit, others: PopulationFit) -> PopulationFit:
        coordinates = np.where(groups[:, None], these.mixed.coordinates, others.mixed.coordinates)
        weighting = self.weighting(others.population, coordinates, others)
        return self.linearised(others.population, others.mixed.design, coordinates, weighting)

    def _noise_is_given(self, fit: PopulationFit) -> bool:
        return self.model.noise.is_known or fit.population.noise_variance <= 1.5 * self._least_variance(fit)

    def _least_variance(self, fit: PopulationFit) -> float:
        return _PRECISION * float(np.mean(fit.weighting.weights * self.sample.y**2) or 1.0)

    def _floored(self, population: Population, fit: PopulationFit) -> Population:
        """Exact data would take the noise to zero."""
        least = 0.0 if self.model.noise.is_known else self._least_variance(fit)
        return population if population.noise_variance >= least else replace(population, noise_variance=least)

    @cached_property
    def _is_free(self) -> Mask:
        return ~self.model.having(Role.FIXED)


def _cost(fit: PopulationFit) -> Array:
    mixed = fit.mixed
    return np.where(fit.found, mixed.squares(mixed.coordinates) + mixed.surprise(mixed.coordinates), np.inf)


_log_gamma = np.vectorize(math.lgamma, otypes=[float])


def _hidden_factor(trust: Array, freedom: float, rows: np.ndarray) -> Array:
    """The cost of a factor in so many rows' precision, whose prior is a chi-squared over its freedom."""
    prior, after = freedom / 2, (freedom + rows) / 2
    constant = (
        _log_gamma(after) - math.lgamma(prior) + prior * math.log(prior) - after * np.log(after) + after
    )
    return prior * (np.log(trust) - trust) + constant


def _poisson(counts: Array, rates: Array) -> Array:
    return counts * np.log(rates) - rates - _log_gamma(counts + 1)
