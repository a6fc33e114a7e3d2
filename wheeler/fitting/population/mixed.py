"""A linear mixed-effects model, solved from each group's normal equations alone.

Near its present coordinates, a group's residuals are r = J d + noise, where d is how far its true coordinates
lie from there. With H = J'WJ, g = J'Wr and s = r'Wr over the noise's variance, and d Gaussian with mean m and
covariance S, integrating d out leaves a Gaussian likelihood for m:

    precision   M = inv(I + HS) H
    pull        u = inv(I + HS) (g - Hm)        the likeliest d is m + Su
    deviance    s - 2g'd + d'Hd + u'Su + ln det(I + HS)

None of this inverts H or S. So a group may have fewer rows than constants, and a constant no spread.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from wheeler.forms import Array
from wheeler.models.population import Design, Population
from wheeler.models.sample import Indices, Mask

# Two weak priors, in nats. With few groups the likeliest correlation is often 1 or -1, which the first
# prevents: it is Lewandowski's, and as strong as one more group. The second keeps a spread just off zero.
_INDEPENDENCE, _BARRIER = 0.5, 0.05
_MOST_STEPS = 12
DETERMINED = 0.99  # See `Mixed.is_determined`.
_SHARPEST = 1e14  # The most that HS may be. Beyond it, rounding would swamp the I beside it.
_RIDGE = 1e-6  # The precision that holds a coefficient in place if the data says nothing of it.


@dataclass(frozen=True, eq=False)
class Mixed:
    """The groups' rows, linearised at `coordinates`, under a population. Arrays are by group."""

    population: Population
    design: Design
    coordinates: Array
    gram: Array  # By the coordinates, with the residuals as a last column. Not yet over the noise's variance.
    rows: Indices  # Those that say something of the noise.
    idle: Indices  # And those that do not.

    @cached_property
    def _scaled(self) -> Array:
        variance, spreads = self.population.noise_variance, self.population.spreads
        sharpness = np.einsum("gii,i->g", self.gram[:, :-1, :-1], spreads**2)
        return self.gram / np.maximum(variance, sharpness / _SHARPEST)[:, None, None]

    @cached_property
    def _prior(self) -> Array:
        return self.population.covariances(self.design)

    @cached_property
    def _system(self) -> Array:
        return self._scaled[:, :-1, :-1] @ self._prior + np.eye(self.coordinates.shape[1])

    @cached_property
    def _solved(self) -> Array:
        return np.asarray(np.linalg.solve(self._system, self._scaled[:, :-1]), float)

    @cached_property
    def precision(self) -> Array:
        """M: how well each group measures the population's mean."""
        return self._solved[:, :, :-1]

    @cached_property
    def posterior(self) -> Array:
        """The covariance of each group's coordinates, if the population were known."""
        prior = np.broadcast_to(self._prior, self._system.shape)
        return np.asarray(np.linalg.solve(self._system.mT, prior), float)

    @cached_property
    def shrinkage(self) -> Array:
        """The derivative of each group's likeliest coordinates by the population's mean."""
        return np.eye(self.coordinates.shape[1]) - self._prior @ self.precision

    @cached_property
    def effective_constants(self) -> Array:
        """The degrees of freedom that each group spends on its own constants."""
        return (self.precision * self._prior).sum(axis=(1, 2))

    @cached_property
    def information(self) -> Array:
        """The Fisher information of the coefficients."""
        values, _, owners = self.design
        return np.einsum("gp,gpq,gq->pq", values, self.precision[:, owners[:, None], owners], values)

    @cached_property
    def coefficient_covariance(self) -> Array:
        sizes = (self.design.values**2).mean(axis=0)
        return np.linalg.inv(self.information + np.diag(_RIDGE * sizes + 1e-12 * self.information.diagonal()))

    @cached_property
    def is_determined(self) -> Array:
        """By coefficient: near 1 if the data fixes it, and less if it is one of several that trade off."""
        return (self.coefficient_covariance @ self.information).diagonal()

    @cached_property
    def means(self) -> Array:
        return self.population.means(self.design)

    @cached_property
    def pull(self) -> Array:
        return self._solved[:, :, -1] - _apply(self.precision, self.means - self.coordinates)

    @cached_property
    def modes(self) -> Array:
        """The likeliest coordinates."""
        return self.means + _apply(self._prior, self.pull)

    def squares(self, coordinates: Array) -> Array:
        """The weighted sum of squares that is expected at other coordinates, over the noise's variance."""
        step = np.column_stack([self.coordinates - coordinates, np.ones(len(coordinates))])
        return (step * _apply(self._scaled, step)).sum(axis=1)

    def mahalanobis(self, coordinates: Array) -> Array:
        """The squared Mahalanobis distance from the population's mean."""
        distance = (coordinates - self.means) * self.population.is_drawn
        return (distance * _apply(self._prior_precision, distance)).sum(axis=1)

    @cached_property
    def _prior_precision(self) -> Array:
        return np.asarray(np.linalg.inv(self._prior + np.diag(~self.population.is_drawn)), float)

    @cached_property
    def _least(self) -> Array:
        return self.squares(self.modes) + (self.pull * (self.modes - self.means)).sum(axis=1)

    @cached_property
    def log_determinant(self) -> Array:
        """The logarithm of the determinant of 2π times the rows' covariance, but for their weights."""
        per_row = np.log(2 * np.pi * self.population.noise_variance)
        return np.linalg.slogdet(self._system)[1] + (self.rows + self.idle) * per_row

    def linear_log_likelihood(self) -> Array:
        """Each group's log-likelihood if the model were linear, without the weights' own term."""
        return -(self._least + self.log_determinant) / 2

    def best_coefficients(self) -> Array:
        """The coefficients by generalised least squares."""
        values, _, owners = self.design
        gradient = (values * self.pull[:, owners]).sum(axis=0)
        return self.population.coefficients + self.coefficient_covariance @ gradient

    def with_coefficients(self, coefficients: Array) -> "Mixed":
        changed = replace(self, population=replace(self.population, coefficients=coefficients))
        if self._prior.ndim == 2:  # Then only the means have moved.
            kept = "_scaled", "_prior", "_system", "_solved", "information", "coefficient_covariance"
            vars(changed).update({name: vars(self)[name] for name in kept if name in vars(self)})
        return changed

    def scoring(self, noise_is_known: bool) -> "Scoring":
        """The gradient and Fisher information of the restricted likelihood (REML), with the weak priors.

        The parameters are those of `Factor`, and then the logarithm of the noise's variance.
        """
        population, precision, (values, _, owners) = self.population, self.precision, self.design
        factor, size = Factor.of(population), len(population.constants)
        # REML gives back what fitting the coefficients took from the groups' scatter.
        response = precision[:, :, owners] * values[:, None, :]
        restored = np.tensordot(response @ self.coefficient_covariance, response, ((0, 2), (0, 2)))
        total = precision.sum(axis=0)
        by_covariance = (self.pull.T @ self.pull + restored - total) / 2
        flat = precision.reshape(len(precision), -1)
        pairs = (flat.T @ flat).reshape((size,) * 4).transpose(0, 2, 1, 3).reshape(size**2, size**2)
        # More noise is more of all variances, less as much of the population's.
        directions = np.vstack([factor.derivatives(), -population.covariance.ravel()])
        gradient, information = directions @ by_covariance.ravel(), directions @ pairs @ directions.T / 2
        spare = self.rows.sum() - self.is_determined.sum()
        gradient[-1] += (self._least.sum() - spare) / 2
        with_all = directions @ total.ravel() / 2
        information[-1] += with_all
        information[:, -1] += with_all
        information[-1, -1] += self.rows.sum() / 2
        if noise_is_known:
            gradient[-1], information[-1], information[:, -1] = 0.0, 0.0, 0.0
        pull, curvature = factor.prior()
        curvature = np.diag(np.append(curvature, _BARRIER))
        return Scoring(factor, gradient + np.append(pull, 0.0), information + curvature)

    def settled(self, noise_is_known: bool, tolerance: float = 0.01) -> "Mixed":
        """The model with the population that suits these linearised rows best."""
        mixed = self.with_coefficients(self.best_coefficients())
        for _ in range(_MOST_STEPS):
            scoring = mixed.scoring(noise_is_known)
            if (step := scoring.step()) @ scoring.gradient < tolerance:
                break
            mixed = replace(mixed, population=scoring.moved(mixed.population, step))
            mixed = mixed.with_coefficients(mixed.best_coefficients())
        return mixed


def _apply(matrices: Array, vectors: Array) -> Array:
    return vectors @ matrices.T if matrices.ndim == 2 else np.einsum("gij,gj->gi", matrices, vectors)


@dataclass(frozen=True)
class Factor:
    """The covariance as BB', in free parameters: the logarithms of B's diagonal, and its other entries.

    B is lower triangular, and each of those entries is taken as a multiple of the diagonal's in its row.
    """

    places: Indices  # The constants that are drawn.
    size: int  # Of all constants.
    parameters: Array
    below: tuple[Indices, Indices]  # The entries below the diagonal that are free: all or none.

    @classmethod
    def of(cls, population: Population) -> "Factor":
        places = np.flatnonzero(population.is_drawn)
        lower = np.linalg.cholesky(population.covariance[places[:, None], places])
        rows, columns = _below_diagonal(len(places) * population.is_correlated)
        parameters = np.append(np.log(lower.diagonal()), lower[rows, columns] / lower.diagonal()[rows])
        return cls(places, len(population.constants), parameters, (rows, columns))

    @cached_property
    def lower(self) -> Array:
        count = len(self.places)
        unit, lower = np.eye(count), np.zeros((self.size, count))
        unit[self.below] = self.parameters[count:]
        lower[self.places] = np.exp(self.parameters[:count, None]) * unit
        return lower

    @property
    def is_logarithm(self) -> Mask:
        return np.arange(len(self.parameters)) < len(self.places)

    def derivatives(self) -> Array:
        """The derivatives of the covariance, flattened, by each parameter."""
        count, lower = len(self.places), self.lower
        rows, columns = self.below
        changes = np.zeros((len(self.parameters), self.size, count))
        changes[np.arange(count), self.places] = lower[self.places]
        changes[count + np.arange(len(rows)), self.places[rows], columns] = lower[self.places[rows], rows]
        halves = changes @ lower.T
        return (halves + halves.mT).reshape(len(halves), self.size**2)

    def prior(self) -> tuple[Array, Array]:
        """The gradient and curvature of -ln cosh of each logarithm, and of ln det of the correlations."""
        count, rows = len(self.places), self.below[0]
        logarithms, entries = self.parameters[:count], self.parameters[count:]
        stiffness = 2 * _INDEPENDENCE / (1 + np.bincount(rows, entries**2, count)[rows])
        gradient = np.append(-_BARRIER * np.tanh(logarithms), -stiffness * entries)
        return gradient, np.append(np.full(count, 2 * _BARRIER), stiffness)


@lru_cache
def _below_diagonal(count: int) -> tuple[Indices, Indices]:
    return np.tril_indices(count, -1)


@dataclass(frozen=True)
class Scoring:
    """Fisher's scoring for the covariance and the noise."""

    factor: Factor
    gradient: Array
    information: Array

    def step(self) -> Array:
        """The damped step. A logarithm's gradient adds to its curvature, which keeps its step to about 1."""
        damping = np.abs(self.gradient) * np.append(self.factor.is_logarithm, True) / 1.5
        step = np.linalg.solve(self.information + np.diag(damping), self.gradient)
        reach = 1.5 + np.abs(np.append(self.factor.parameters * ~self.factor.is_logarithm, 0.0))
        return step / max(1.0, np.abs(step / reach).max())

    def moved(self, population: Population, step: Array, least_variance: float = 0.0) -> Population:
        lower = replace(self.factor, parameters=self.factor.parameters + step[:-1]).lower
        variance = max(population.noise_variance * float(np.exp(step[-1])), least_variance)
        return replace(population, covariance=lower @ lower.T, noise_variance=variance)
