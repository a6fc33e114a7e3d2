"""The likeliest population, and the likeliest constants of each group in it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wheeler.fitting import engine
from wheeler.fitting.effort import Effort
from wheeler.fitting.population.cohort import CLOSE, FINE, ROUGH, Cohort, Goal, PopulationFit
from wheeler.fitting.population.scales import on_best_scales
from wheeler.fitting.population.starts import begun, guesses, standing_alone
from wheeler.forms import Array
from wheeler.models.model import Model
from wheeler.models.population import Population
from wheeler.models.sample import Sample

Learner = Callable[[PopulationFit], PopulationFit]

_TRIAL_GROUPS, _TRIAL_ROWS = 60, 1_000  # Starts, scales and the noise are chosen on at least so many.
_HIGHER = 0.5  # Nats by which another peak of a group's likelihood must win.


@np.errstate(all="ignore")
def fit_population(
    model: Model,
    sample: Sample,
    effort: Effort,
    starts: Array | None = None,
    learn: Learner = lambda fit: fit,
    rival: float = -np.inf,
) -> PopulationFit:
    """Fit a population. Only an exacting effort tries several starts and both scales, and converges finely.

    Args:
        starts: One theta, or one for each group. If the effort has no draws, nothing else is tried.
        learn: May put a rough fit under other noise.
        rival: A rough fit gives up once this log-likelihood is out of its reach.
    """
    if starts is not None:
        starts = np.broadcast_to(starts, (len(sample), len(model.form.constants)))
    enough = max(_TRIAL_GROUPS, _TRIAL_ROWS * len(sample) // len(sample.y))
    rough = ROUGH._replace(rival=rival)
    if len(sample) <= 2 * enough:
        fit = _searched(Cohort.of(model, sample), effort, starts, learn, rough)
        return fit.improved(FINE) if effort.exacting else fit
    some = sample.representatives(enough)
    trial = _searched(
        Cohort.of(model, sample.take(some)), effort, None if starts is None else starts[some], learn, ROUGH
    )
    fit = members(Cohort.of(trial.cohort.model, sample), trial.population, effort)
    return fit.improved(FINE if effort.exacting else rough)


def members(cohort: Cohort, population: Population, effort: Effort) -> PopulationFit:
    """The groups' constants, roughly, under a population that was fitted to others."""
    fit = cohort.at(population).conditional(Goal(0.1 * len(cohort.sample), ROUGH.rounds))
    return _rescued(fit, effort)


def _searched(
    cohort: Cohort, effort: Effort, starts: Array | None, learn: Learner, rough: Goal
) -> PopulationFit:
    thetas = list(guesses(cohort.model, cohort.sample, effort, starts))
    fits = [begun(cohort, theta).improved(rough) for theta in thetas]
    # Two starts may reach the same curves with their terms swapped, so the later must be clearly better.
    fit = fits[max(range(len(fits)), key=lambda place: fits[place].merit(-_HIGHER * place))]
    if not (effort.exacting and fit.found.any()):
        return learn(fit)
    # A group's likelihood may have several peaks.
    best = fit
    for theta in (None, *thetas[1:]):
        best = _higher(best, cohort.at(fit.population, theta))
    best = _rescued(best, effort)
    fit = on_best_scales(best.improved(CLOSE))
    learnt = learn(fit)
    return fit if learnt is fit else on_best_scales(learnt)


def _higher(fit: PopulationFit, start: PopulationFit) -> PopulationFit:
    """The fit, with each group moved to the peak that it reaches from the other start if that is higher."""
    other = start.conditional(ROUGH)
    return fit.taking(other, other.found & ~(other.log_likelihood <= fit.log_likelihood + _HIGHER))


def _rescued(fit: PopulationFit, effort: Effort) -> PopulationFit:
    """Search alone for the constants of groups that fit so badly that they may be in a local minimum."""
    cohort, doubtful = fit.cohort, np.flatnonzero(fit.is_unlikely)
    if not len(doubtful):
        return fit
    means = cohort.feasible.theta(fit.population, fit.mixed.means[doubtful])
    shared = {
        name: values for name, values in cohort.model.named(means).items() if name in cohort.model.form.shared
    }
    alone, theta = standing_alone(cohort.model).fixing(shared), fit.theta.copy()
    light = replace(effort, keep_branch=True, exacting=False)
    theta[doubtful] = engine.fit(alone, cohort.sample.take(doubtful), light, means).theta
    return _higher(fit, cohort.at(fit.population, theta))
