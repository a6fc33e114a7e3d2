"""The noise of a population's fit. Each kind is weighed by Laplace's evidence, so groups may be tiny."""

from dataclasses import replace

import numpy as np

from wheeler.fitting.fits import Fits
from wheeler.fitting.population.cohort import CLOSE, PopulationFit
from wheeler.fitting.population.starts import standing_alone
from wheeler.inference.learning import Unknown, pattern_of
from wheeler.inference.levels import is_poisson, learn_levels
from wheeler.inference.patterns import Pattern
from wheeler.inference.spread import DECISIVE
from wheeler.models.noise import ROBUST, Noise

_ROUNDS = 3
_PLAINER = 2.0  # Nats by which relative errors are preferred to those that grow as a root.
_STEP, _MOST_STEPS = 4.0, 10  # Floors are tried downwards by this factor.
_KURTOSIS = 4.5  # Of the residuals, beyond which heavy tails are tried.


def with_learnt_noise(fit: PopulationFit, unknown: Unknown) -> PopulationFit:
    """The fit under the likeliest noise. Its own stays, unless the evidence against it is decisive."""
    if not fit.found.any():
        return fit
    noise, sample = fit.cohort.model.noise, fit.cohort.sample
    if Unknown.DISPERSION in unknown and not is_poisson(sample, fit.predicted, fit.mixed.effective_constants):
        fit = _refitted(fit, noise.but(levels=None))
    if fit.noise_is_given:
        return fit
    choices = [fit]
    if unknown & (Unknown.KIND | Unknown.FLOOR):
        choices += _following_the_signal(fit)
    # Drift makes levels seem to differ, so it comes first. A form's misfit must not pass for it.
    pattern = pattern_in(max(choices, key=PopulationFit.merit)) if Unknown.KIND in unknown else Pattern()
    if pattern.drift and not pattern.misses:
        choices = [_refitted(each, _noise(each).but(drift=pattern.drift)) for each in choices]
    # Outliers, unequal levels and noise that grows can each pass for the others, so all are tried on all.
    if Unknown.LEVELS in unknown:
        choices += [each for choice in choices for each in _with_levels(choice)]
    if Unknown.KIND in unknown:
        choices += [
            _refitted(each, _noise(each).but(tails=ROBUST.tails)) for each in choices if _has_outliers(each)
        ]

    def merit(choice: PopulationFit) -> tuple[int, float]:
        new, old = _noise(choice), _noise(fit)
        departures = (new.power != old.power) + (new.tails != old.tails) + (new.levels != old.levels)
        return choice.merit(-DECISIVE * departures)

    return max(choices, key=merit)


def pattern_in(fit: PopulationFit) -> Pattern:
    """Drift and misfit, in what the groups' own constants could not absorb. Small groups show neither."""
    cohort, sample = fit.cohort, fit.cohort.sample
    model = replace(standing_alone(cohort.model), noise=_noise(fit).but(levels=None, drift=None))
    loss = np.where(fit.found, sample.sums(sample.weights * (sample.y - fit.predicted) ** 2), np.inf)
    return pattern_of(model, sample, Fits.of(fit.theta, loss, fit.mixed.rows))


def _noise(fit: PopulationFit) -> Noise:
    return fit.cohort.model.noise


def _under(fit: PopulationFit, noise: Noise) -> PopulationFit:
    """The same constants under other noise, which is as large on the whole."""
    cohort, mixed = fit.cohort.under(noise), fit.mixed
    weighting = cohort.weighting(fit.population, mixed.coordinates)
    change = float(np.exp(np.log(weighting.weights / fit.weighting.weights).mean()))
    population = replace(fit.population, noise_variance=fit.population.noise_variance * change)
    return cohort.linearised(population, mixed.design, mixed.coordinates, weighting)


def _refitted(fit: PopulationFit, noise: Noise) -> PopulationFit:
    return _under(fit, noise).improved(CLOSE)


def _following_the_signal(plain: PopulationFit) -> list[PopulationFit]:
    """The fit under noise that grows with the signal, if that promises to be better.

    The first fit may be far off where the signal is faint, so the floor is sought anew after each.
    """
    fit = plain
    for _ in range(_ROUNDS):
        powers = [_noise(plain).power] if _noise(plain).power else [2.0, 1.0]
        merit, noise = max((_best_floor(fit, power) for power in powers), key=lambda each: each[0])
        if fit is plain and not _noise(plain).power and merit < _linear_evidence(plain):
            return []
        if noise.power == _noise(fit).power and noise.floor / 1.5 <= _noise(fit).floor <= 1.5 * noise.floor:
            break
        fit = _refitted(fit, noise)
    return [fit]


def _best_floor(fit: PopulationFit, power: float) -> tuple[float, Noise]:
    """The evidence and the noise at the best floor, which is sought from the largest prediction down."""
    tried: dict[float, float] = {}

    def weigh(floor: float) -> float:
        tried[floor] = _linear_evidence(_under(fit, _noise(fit).but(power=power, floor=floor)))
        return tried[floor]

    sizes = np.abs(fit.predicted[np.isfinite(fit.predicted) & ~fit.cohort.is_blank])
    floor, smallest = float(sizes.max(initial=0)) or 1.0, sizes.min(initial=np.inf)
    for _ in range(_MOST_STEPS):
        if weigh(floor) < max(tried.values()) - 1 or floor < smallest / _STEP:
            break
        floor /= _STEP
    if (best := max(tried, key=tried.__getitem__)) < max(tried):
        weigh(best * _STEP**0.5)
        weigh(best / _STEP**0.5)
    best = max(tried, key=tried.__getitem__)
    floor = best if best > smallest / 2 else 0.0  # Below all predictions it does nothing.
    return tried[best] - _PLAINER * (power < 2), _noise(fit).but(power=power, floor=floor)


def _linear_evidence(fit: PopulationFit) -> float:
    settled = replace(fit, mixed=fit.mixed.settled(fit.noise_is_given, tolerance=0.3))
    return float(np.nan_to_num(settled.linear_evidence, nan=-np.inf))


def _with_levels(fit: PopulationFit) -> list[PopulationFit]:
    mixed = fit.mixed
    levels = learn_levels(mixed.gram[:, -1, -1], mixed.rows - mixed.effective_constants, fit.cohort.sample)
    return [_refitted(fit, _noise(fit).but(levels=levels))] if levels else []


def _has_outliers(fit: PopulationFit) -> bool:
    sizes = np.abs(fit.cohort.sample.y - fit.predicted) * np.sqrt(fit.weighting.weights)
    sizes = np.where(fit.cohort.sample.is_measured, sizes, np.nan)
    room = fit.cohort.sample.each(1 - fit.mixed.effective_constants / fit.cohort.sample.sizes).clip(0.1)
    sizes = (sizes / np.sqrt(room * fit.population.noise_variance))[np.isfinite(sizes)]
    # The largest of so many Gaussian values is seldom as large, and their kurtosis is 3.
    return bool(
        sizes.max() > np.sqrt(2 * np.log(len(sizes))) + 0.7
        or (sizes**4).mean() > _KURTOSIS * (sizes**2).mean() ** 2
    )
