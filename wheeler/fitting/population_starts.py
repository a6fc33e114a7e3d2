"""A population fitted with no starting values, and the choice of each constant's scale."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wheeler.fitting.effort import Effort
from wheeler.fitting.engine import fit
from wheeler.fitting.population import PopulationFit, Study
from wheeler.fitting.tape import linear_constants
from wheeler.forms import Array, Form
from wheeler.models.model import Model, Role
from wheeler.models.noise import EVEN
from wheeler.models.population import Population
from wheeler.models.sample import Sample

ROUGH, FINE = (0.3, 12), (1e-4, 200)  # The nats that a round must promise, and the most rounds.
_TRIAL_GROUPS = 100
_LOG_PREFERRED = 2.0  # Nats.
_WIDE = 0.25  # With less spread than this, the two scales hardly differ.
_ONE_SIGN = 0.8  # The share of groups that must agree in a constant's sign, for it to begin on the log scale.


@np.errstate(all="ignore")
def fit_population(
    model: Model, sample: Sample, effort: Effort, starts: Array | None = None
) -> PopulationFit:
    """Every group's constants, and the population that they are drawn from.

    `starts` is one theta, or one for each group. With them and an effort of no draws, nothing else is tried.
    Only an `exacting` effort converges finely, and tries each constant on both scales.
    """
    study = Study.of(model, sample)
    if starts is not None:
        starts = np.broadcast_to(starts, (len(sample), len(model.form.constants)))
    if len(sample) > 2 * _TRIAL_GROUPS:
        some = sample.representatives(_TRIAL_GROUPS)
        trial = fit_population(model, sample.take(some), effort, None if starts is None else starts[some])
        return extended(study, trial.population, effort, trial.theta)
    guesses = list(_guesses(model, sample, effort, starts))
    begun = [study.fitted(_begin(study, theta, guesses), *ROUGH) for theta in guesses]
    best = max(begun, key=lambda each: each.merit)
    if not effort.exacting:
        return best
    if effort.keep_branch and starts is not None and begun[0].merit >= (best.merit[0], best.merit[1] - 1):
        best = begun[0]
    return study.fitted(on_best_scales(retried(best, *guesses)), *FINE)


@np.errstate(all="ignore")
def extended(study: Study, population: Population, effort: Effort, donors: Array) -> PopulationFit:
    """The fit of all groups, from a population that was fitted to some, whose constants are the `donors`."""
    fit = study.conditional(study.at(population), 1e-2 * len(study.sample), 12)
    fit = study.fitted(rescued(fit, effort), *ROUGH)
    return study.fitted(fit, *FINE) if effort.exacting else fit


def rescued(fitted: PopulationFit, effort: Effort) -> PopulationFit:
    """Groups that fit far worse than the noise allows may be in a local minimum, so they search alone."""
    study, mixed, sizes = fitted.study, fitted.mixed, fitted.study.sample.sizes
    cost = mixed.squares(mixed.coordinates) + mixed.surprise(mixed.coordinates)
    doubtful = np.flatnonzero(~fitted.found | (cost > sizes + 5 * np.sqrt(2 * sizes) + 5))
    if not len(doubtful):
        return fitted
    typical = study.feasible.theta(fitted.population, mixed.means)[doubtful]
    shared = {
        name: float(typical[0, j])
        for j, name in enumerate(study.model.form.constants)
        if name in study.model.form.shared
    }
    theta = fitted.theta.copy()
    alone = replace(study.model.fixing(shared), noise=EVEN)
    theta[doubtful] = fit(
        alone, study.sample.take(doubtful), replace(effort, keep_branch=True, exacting=False), typical
    ).theta
    return study.best_of(fitted, study.conditional(study.at(fitted.population, theta), 0.1, 12))


def retried(fitted: PopulationFit, *guesses: Array) -> PopulationFit:
    """A group's likelihood may have several peaks, so each starts again from the mean and from the guesses."""
    study, best = fitted.study, fitted
    for guess in ((), guesses):
        best = study.best_of(best, study.conditional(study.at(fitted.population, *guess), 0.1, 12))
    return fitted if best is fitted else study.fitted(best, *ROUGH)


def on_best_scales(fitted: PopulationFit) -> PopulationFit:
    """The log scale stays, unless the linear one is clearly likelier."""
    study = fitted.study
    for j in np.flatnonzero(~study.model.having(Role.FIXED)):
        if (other := _on_other_scale(fitted, j)) is not None:
            trial = study.fitted(study.at(other, fitted.theta), 0.03, 25)
            bonus = _LOG_PREFERRED * (1 if other.is_log[j] else -1) * other.is_drawn[j]
            if (trial.merit[0], trial.merit[1] + bonus) > (
                fitted.merit[0],
                fitted.merit[1] + 0.1 * ~other.is_log[j],
            ):
                fitted = trial
    return fitted


def _on_other_scale(fitted: PopulationFit, j: int) -> Population | None:
    """None if that is not worth a try."""
    population, theta = fitted.population, fitted.theta[fitted.found, j]
    if not len(theta):
        return None
    is_log, units, coefficients = (
        population.is_log.copy(),
        population.units.copy(),
        population.coefficients.copy(),
    )
    typical, stretch = population.theta(population.intercepts)[j], np.ones(len(units))
    if is_log[j]:
        if np.hypot(population.spreads[j], 2 * np.sqrt(fitted.mixed.coefficient_covariance[j, j])) < _WIDE:
            return None
        units[j] = max(
            np.abs(theta).mean(),
            _natural_sizes(fitted)[j] * (population.spreads[j] > 1 or not population.is_drawn[j]),
        )
        coefficients[j] = theta.mean() / units[j]
        stretch[j] = 1 / max(population.spreads[j], 1.0)
    else:
        if (theta * typical > 0).mean() < _ONE_SIGN:
            return None
        units[j], coefficients[j] = np.sign(typical), np.log(np.abs(theta)).mean()
        stretch[j] = min(abs(population.units[j] / typical), 1 / max(population.spreads[j], 1e-300))
    is_log[j] = not is_log[j]
    covariance = population.covariance * np.outer(stretch, stretch)
    return replace(population, is_log=is_log, units=units, coefficients=coefficients, covariance=covariance)


def _natural_sizes(fitted: PopulationFit) -> Array:
    """The change in each constant that would move a usual group's curve by as much as the noise."""
    slopes = fitted.population.slopes(fitted.theta)[fitted.found]
    curvature = (
        np.einsum("gii->gi", fitted.mixed.gram[fitted.found, :-1, :-1])
        / fitted.mixed.rows[fitted.found, None]
    )
    sizes = np.sqrt(fitted.population.noise_variance / np.mean(curvature / slopes**2, axis=0))
    return np.where(np.isfinite(sizes), sizes, 0.0)


def _guesses(model: Model, sample: Sample, effort: Effort, starts: Array | None) -> Iterator[Array]:
    """Thetas for each group: as given, from one curve for all, from the groups alone, and from between those."""
    form = model.form
    assert isinstance(form, Form)
    light = replace(effort, exacting=False, patience=min(effort.patience, 0.1))
    plain = replace(model, form=replace(form, shared=()), noise=EVEN)
    if starts is not None and not effort.draws:
        yield starts
        return
    pooled = fit(plain, sample.pooled(), light, None if starts is None else starts[:1]).theta
    yield np.tile(pooled, (len(sample), 1))
    if not effort.exacting:
        return
    enough = np.flatnonzero(sample.sizes >= model.having(Role.OWN).sum())
    if len(enough) >= min(len(sample), 5):
        alone = np.full((len(sample), len(form.constants)), np.nan)
        alone[enough] = fit(
            replace(model, noise=EVEN), sample.take(enough), light, None if starts is None else starts[enough]
        ).theta
        yield alone
    # If amplitudes differ in sign or by decades, one curve for all says little, and small groups cannot stand alone.
    linear = set(linear_constants(form.graph)) - set(form.shared)
    if np.median(sample.sizes) < 2 * len(form.constants) and 0 < len(linear) < min(
        len(form.constants), np.median(sample.sizes)
    ):
        others = tuple(name for name in form.constants if name not in linear)
        yield fit(
            replace(plain, form=replace(form, shared=others)), sample, replace(light, draws=light.draws / 4)
        ).theta


def _begin(study: Study, theta: Array, guesses: list[Array]) -> PopulationFit:
    """A population about as wide as these constants are, or as the groups' misfit asks for if they are equal."""
    model, sample = study.model, study.sample
    known = theta[np.isfinite(theta).all(axis=1)]
    known = known if len(known) else np.ones((1, theta.shape[1]))
    centre = np.quantile(known, 0.5, axis=0, method="lower")
    is_log = ((known * centre > 0).mean(axis=0) >= _ONE_SIGN) & ~model.having(Role.FIXED)
    scatter = 1.5 * np.median(np.abs(known - centre), axis=0)
    theta = np.where(np.isfinite(theta), theta, centre)

    # At first only the units matter, so that the rows can be weighted and linearised.
    size, is_drawn = len(centre), ~(model.having(Role.FIXED) | model.having(Role.SHARED))
    units = np.abs(centre) + scatter
    units = np.where(units > 0, units, 1.0)
    population = Population(
        constants=model.form.constants,
        is_log=np.zeros(size, bool),
        units=units,
        coefficients=centre / units,
        covariance=np.diag(1.0 * is_drawn),
        noise_variance=1.0,
    )
    design, coordinates = population.design({}, len(sample)), theta / units
    first = study.linearised(population, design, coordinates, study.weighting(population, coordinates))
    if not first.found.any():
        return first
    is_own = is_drawn & (scatter > 0)
    squares, spare = first.mixed.gram[first.found, -1, -1], sample.sizes[first.found] - is_own.sum()
    total = np.mean(first.weighting.weights * sample.y**2) or 1.0
    variance = np.median(squares[spare > 0] / spare[spare > 0]) if (spare > 0).any() else 1e-3 * total
    variance = max(float(variance), 1e-13 * total)
    wanted = _natural_sizes(
        replace(first, mixed=replace(first.mixed, population=replace(population, noise_variance=variance)))
    )
    spreads = np.where(is_own, scatter, np.where(wanted > 0, wanted, 0.3 * units))
    # A shared amount near zero, such as a baseline, may have either sign.
    is_log &= is_own | (spreads < 3 * np.abs(centre))
    units = np.where(is_log, np.sign(centre), np.abs(centre) + spreads)
    spreads = np.where(
        is_log, (spreads / np.abs(centre)).clip(1e-6, np.where(is_own, 2.0, 0.5)), spreads / units
    )
    population = replace(
        population,
        is_log=is_log,
        units=units,
        coefficients=np.where(is_log, np.log(np.abs(centre)), centre / units),
        covariance=np.diag(spreads**2 * is_drawn),
        noise_variance=1.0 if model.noise.is_known else variance / (1 if is_own.any() else 4),
    )
    return study.at(population, theta) if is_own.any() else study.at(population)
