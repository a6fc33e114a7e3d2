"""Whether a constant is log-normal among the groups, or normal because its sign varies."""

from dataclasses import replace

import numpy as np

from wheeler.fitting.population.cohort import CLOSE, PopulationFit
from wheeler.forms import Array
from wheeler.models.model import Role
from wheeler.models.population import Population

ONE_SIGN = 0.8  # The share of groups that must agree in a constant's sign, for the log scale to be tried.
_LOG_PREFERRED = 2.0  # Nats.
_FAR_LIKELIER = 0.1  # Nats for each group.
_WIDE = 0.33  # With less spread, the linear scale gains at most about 3/4 of its square in each group.
_SURE = 3.0  # Standard errors from zero, beyond which a sign is not in doubt.


def on_best_scales(fit: PopulationFit) -> PopulationFit:
    """The log scale, unless the linear one is far likelier, or likelier where some sign is in doubt."""
    cohort = fit.cohort
    for j in np.flatnonzero(~cohort.model.having(Role.FIXED)).tolist():
        was_log = bool(fit.population.is_log[j])
        if not fit.found.any() or (other := _as_linear(fit, j) if was_log else _as_log(fit, j)) is None:
            continue
        trial = cohort.at(other, fit.theta).improved(CLOSE)
        log, linear = (fit, trial) if was_log else (trial, fit)
        is_clear = linear.merit() > log.merit(_preference(linear, j))
        is_better = linear.merit() > log.merit(2 * _LOG_PREFERRED + _FAR_LIKELIER * len(fit.found))
        fit = linear if is_better or (is_clear and _sign_is_in_doubt(linear, j)) else log
    return fit


def natural_sizes(fit: PopulationFit, variance: float) -> Array:
    """The change in each constant that would move a usual row by the root of this variance, or 0."""
    slopes, mixed = np.abs(fit.population.slopes(fit.theta))[fit.found], fit.mixed
    typical = slopes.mean(axis=0)
    curvatures = np.einsum("gii->gi", mixed.gram[fit.found, :-1, :-1]) * (typical / slopes) ** 2
    sizes = typical * np.sqrt(variance * mixed.rows.sum() / curvatures.sum(axis=0))
    return np.where(np.isfinite(sizes), sizes, 0.0)


def _errors(fit: PopulationFit, j: int) -> Array:
    """The rough standard error of each group's coordinate."""
    mixed = fit.mixed
    variances = mixed.posterior[:, j, j] + mixed.shrinkage[:, j, j] ** 2 * mixed.coefficient_covariance[j, j]
    return np.sqrt(variances[fit.found])


def _preference(linear: PopulationFit, j: int) -> float:
    """Nats for the log scale. It would rule out zero, so it loses them if the typical value may be zero."""
    population, error = linear.population, np.sqrt(linear.mixed.coefficient_covariance[j, j])
    is_signed = population.is_drawn[j] and abs(population.intercepts[j]) > 2 * error
    return _LOG_PREFERRED if is_signed else -1.0


def _sign_is_in_doubt(linear: PopulationFit, j: int) -> bool:
    values = linear.mixed.coordinates[linear.found, j] * np.sign(linear.population.intercepts[j])
    return bool((values < _SURE * _errors(linear, j)).any())


def _as_linear(fit: PopulationFit, j: int) -> Population | None:
    """The population with this constant on the linear scale, unless every group is far from zero."""
    population, theta = fit.population, fit.theta[fit.found, j]
    spread = population.spreads[j]
    if spread < _WIDE and _SURE * _errors(fit, j).max() < 0.5:
        return None
    # A logarithm that has run off towards minus infinity no longer shows the constant's true size.
    unit = max(np.abs(theta).mean(), natural_sizes(fit, population.noise_variance)[j])
    return _rescaled(population, j, unit, theta.mean() / unit, min(spread, 1.0))


def _as_log(fit: PopulationFit, j: int) -> Population | None:
    """The population with this constant on the log scale, unless the groups disagree in its sign."""
    population, coordinates = fit.population, fit.mixed.coordinates[fit.found, j]
    mean = population.intercepts[j]
    if (coordinates * mean > 0).mean() < ONE_SIGN:
        return None
    centre = np.log(np.median(np.abs(fit.theta[fit.found, j])))
    return _rescaled(population, j, np.sign(mean), centre, min(population.spreads[j] / abs(mean), 1.0))


def _rescaled(population: Population, j: int, unit: float, intercept: float, spread: float) -> Population:
    is_it = np.arange(len(population.constants)) == j
    stretch = np.where(is_it & population.is_drawn, spread / population.spreads, 1.0)
    return replace(
        population,
        is_log=population.is_log ^ is_it,
        units=np.where(is_it, unit, population.units),
        coefficients=np.where(is_it, intercept, population.intercepts),
        covariance=population.covariance * np.outer(stretch, stretch),
    )
