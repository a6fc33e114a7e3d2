"""How well a population is known, and how well each group's constants are known with its help."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri, log_ndtr, stdtrit

from wheeler.fitting.population.cohort import Cohort, PopulationFit
from wheeler.fitting.population.mixed import DETERMINED, Factor
from wheeler.forms import Array
from wheeler.inference.covariates import Selection
from wheeler.inference.uncertainty import Uncertainty, safe_units
from wheeler.models.model import Model, Role
from wheeler.models.noise import CERTAIN
from wheeler.models.population import Attributes, PopulationEstimate
from wheeler.models.sample import Sample

_SETTLING = 12


@np.errstate(all="ignore")
def estimate_of(selection: Selection) -> PopulationEstimate:
    """The population with its errors, intervals and shrinkage."""
    fit = selection.fit
    mixed, population, size = fit.mixed, fit.population, len(fit.population.constants)
    groups, is_drawn = int(fit.found.sum()), population.is_drawn
    scoring = mixed.scoring(fit.noise_is_given)
    factor_covariance = np.asarray(np.linalg.inv(scoring.information), float)
    if fit.noise_is_given:
        factor_covariance[-1, -1] = 0.0

    # A shared constant is measured by the rows, and any other by the groups.
    freedom = np.where(is_drawn, groups - np.bincount(population.owners), _spare(fit).sum()).clip(1)
    reach = stdtrit(freedom, 0.975) * np.sqrt(mixed.coefficient_covariance.diagonal()[:size])
    ends = np.sort([population.theta(population.intercepts + side * reach) for side in (-1, 1)], axis=0)
    is_determined = (mixed.is_determined[:size] > DETERMINED) & ~fit.cohort.model.having(Role.FIXED)

    # A variance is what the groups' estimates scatter by, less their errors. That scatter is chi-squared.
    variances, slopes = population.spreads**2, scoring.factor.derivatives()[:, :: size + 1]
    by_factor = np.einsum("pj,pq,qj->j", slopes, factor_covariance[:-1, :-1], slopes)
    alone = 2 / (np.einsum("gii->gi", mixed.precision) ** 2).sum(axis=0) * groups / freedom
    errors = np.where(is_drawn & is_determined, np.sqrt(np.maximum(by_factor, alone)), 0.0)
    changes = (freedom / chdtri(freedom, np.array([[0.025], [0.975]])) - 1) * np.sqrt(freedom / 2)
    scores = variances / errors
    truncation = errors * np.exp(-(scores**2) / 2 - log_ndtr(scores)) / np.sqrt(2 * np.pi)
    unseen = np.einsum("gii->i", mixed.posterior[fit.found]) / groups
    return PopulationEstimate(
        population=population,
        groups=groups,
        noise_freedom=CERTAIN if fit.cohort.model.noise.is_known else max(float(_spare(fit).sum()), 1.0),
        coefficient_covariance=mixed.coefficient_covariance,
        factor_covariance=factor_covariance,
        is_determined=is_determined,
        intervals=np.where(is_determined, ends.clip(*fit.cohort.feasible.limits), np.nan).T,
        spread_intervals=np.sqrt((variances + errors * changes).clip(0)).T,
        hidden_variance=np.nan_to_num(truncation) + errors * np.sqrt(2 / freedom),
        shrinkage=np.where(is_drawn, 1 - np.sqrt((1 - unseen / variances).clip(0)), np.nan),
        effects=selection.effects,
        tests=selection.tests,
        notes=selection.notes,
    )


@np.errstate(all="ignore")
def uncertainty_at(
    model: Model, sample: Sample, attributes: Attributes, estimate: PopulationEstimate, theta: Array
) -> Uncertainty:
    """The uncertainty of logged constants. Weights of outliers and of groups are first settled again."""
    fit = Cohort.of(model, sample, attributes).at(estimate.population, theta)
    for _ in range(_SETTLING * bool(model.noise.tails or model.noise.levels)):
        fit = fit.at(fit.mixed.coordinates)
    return uncertainty_of(fit, estimate)


@np.errstate(all="ignore")
def uncertainty_of(fit: PopulationFit, estimate: PopulationEstimate) -> Uncertainty:
    """Each group's posterior, widened by the doubt about the population itself (Kass and Steffey, 1989)."""
    noise, sample, population = fit.cohort.model.noise, fit.cohort.sample, estimate.population
    # A variance that is in doubt is expected to be larger than its likeliest value.
    cautious = replace(
        population,
        covariance=population.covariance + np.diag(estimate.hidden_variance),
        noise_variance=population.noise_variance * (1 + min(estimate.factor_covariance[-1, -1], 1.0)),
    )
    # Under heavy tails the weights overstate what the rows say.
    efficiency = (noise.tails + 1) / (noise.tails + 3) if noise.tails else 1.0
    mixed = replace(fit.mixed, population=cautious, gram=fit.mixed.gram * efficiency)
    size = len(population.constants)
    by_coefficient = np.eye(size)[:, mixed.design.owners] * mixed.design.values[:, None, :]
    changes = np.vstack([Factor.of(population).derivatives(), -population.covariance.ravel()])
    by_factor = np.einsum("pij,gj->gip", changes.reshape(-1, size, size), fit.mixed.pull)
    of_population = by_coefficient @ estimate.coefficient_covariance @ by_coefficient.mT
    # Twice, since the posterior at the estimates is too narrow by as much again (Prasad and Rao, 1990).
    of_population += 2 * by_factor @ estimate.factor_covariance @ by_factor.mT
    covariance = mixed.posterior + mixed.shrinkage @ of_population @ mixed.shrinkage.mT

    slopes = population.slopes(fit.theta) * ~fit.cohort.model.having(Role.FIXED)
    units = safe_units(slopes)
    covariance *= (slopes / units)[:, :, None] * (slopes / units)[:, None, :]
    spare, freedom = _spare(fit), np.full(len(sample), estimate.noise_freedom)
    return Uncertainty(
        covariance=np.where(fit.found[:, None, None], covariance, np.nan),
        undetermined=np.broadcast_to(~estimate.is_determined, fit.theta.shape),
        variance=population.noise_variance * fit.weighting.levels,
        freedom=np.minimum(freedom, spare + noise.levels.freedom) if noise.levels else freedom,
        spare=spare,
        units=units,
    )


def _spare(fit: PopulationFit) -> Array:
    """By group: its rows, less what it spends on its own constants and on the population's coefficients."""
    mixed = fit.mixed
    left = mixed.rows - mixed.effective_constants
    # Where groups fix a constant themselves, its typical value costs no further row.
    shared = (~fit.population.is_drawn * mixed.is_determined[: len(fit.population.constants)]).sum()
    return left * max(1 - shared / max(left.sum(), 1e-300), 0.0)
