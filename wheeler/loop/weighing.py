"""The noise that a search judges all its forms under, and how it is learnt from the best of them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.evaluation.evaluator import Evaluator
from wheeler.fitting.effort import PROPOSED, REFINE
from wheeler.forms import Array
from wheeler.inference.learning import Learnt, Unknown, fit_and_learn
from wheeler.inference.whitening import share_not_drift
from wheeler.models.model import Model, Role
from wheeler.models.noise import RELATIVE, Drift, Noise
from wheeler.models.sample import Sample
from wheeler.models.scatter import Scatter
from wheeler.runs.submission import Submission


class Weighing(NamedTuple):
    """A noise, with fixed weights that stand in for it where there is no time to reweight."""

    noise: Noise
    weights: Array | None = None  # For each of the panel's rows. None if the noise is even.
    number: int = 0  # How many came before it in this search.

    def is_of_the_kind_of(self, other: "Weighing") -> bool:
        return _kind(self.noise) == _kind(other.noise)


@np.errstate(all="ignore")
def reweighed(current: Weighing, panel: Evaluator, leader: Submission, closest: Submission) -> Weighing:
    """What two fits to the panel say of the noise. It is `current` itself unless that is materially wrong."""
    sample, (model, theta) = panel.sample, noise_of(panel, leader, closest)
    if panel.population:
        if current.weights is not None and _kind(model.noise) == _kind(current.noise):
            return current
        return Weighing(model.noise, _pooled_weights(model, sample, theta), current.number + 1)
    noise, own = model.noise, int(model.having(Role.OWN).sum())
    predicted = model.form.predict(sample.X, sample.each(theta))
    if _kind(noise) == _kind(current.noise):
        ratios = _losses(replace(model, noise=current.noise), sample, theta) / _losses(model, sample, theta)
        if np.nansum(sample.sizes * np.log(ratios)) / 2 < tuning.BETTER_NOISE:
            noise = current.noise
    weights = fixed_weights(noise, sample, predicted, own)
    if noise == current.noise and _weigh_alike(weights, current.weights, sample):
        return current
    return Weighing(noise, weights, current.number + 1)


@np.errstate(all="ignore")
def noise_of(panel: Evaluator, leader: Submission, closest: Submission) -> tuple[Model, Array]:
    """The noise that two fits to the panel show, with the form and constants that it was learnt from.

    Misfit passes for drift, so a drift must show in the closest fit too, however large its form.
    """
    if panel.population:
        model = Model(leader.form(panel.dataset.symbols), population=True)
        fitted = panel.evaluate_model(model, REFINE, leader.theta, panel.scorer.unknown & ~Unknown.LEVELS)
        return replace(model, noise=_rounded(fitted.noise or panel.noise, panel.sample)), fitted.theta
    sample, learnt = panel.sample, learnt_from(panel, leader)
    if (learnt.model.noise.drift or learnt.misses) and closest.expression != leader.expression:
        second = learnt_from(panel, closest)
        if not second.model.noise.drift or (learnt.misses and not second.misses):
            learnt = second
    noise, theta = learnt.model.noise.but(levels=panel.scorer.noise.levels), learnt.fits.theta
    if learnt.misses and noise.drift and noise.drift.correlation > tuning.SMOOTH:
        noise = noise.but(drift=None)
    if _spans_decades(sample, noise, learnt.model.form.predict(sample.X, sample.each(theta))):
        noise = RELATIVE.but(floor=_least_size(sample))
    return replace(learnt.model, noise=_rounded(noise, sample)), theta


def learnt_from(panel: Evaluator, fit: Submission) -> Learnt:
    """What `fit` would make of this form's noise, with no constant shared."""
    scorer, form = panel.scorer, replace(fit.form(panel.dataset.symbols), shared=())
    effort = replace(PROPOSED, draws=0, hurried=False, patience=0.5)
    return fit_and_learn(Model(form, scorer.noise), panel.sample, effort, fit.theta, scorer.unknown)


def fixed_weights(noise: Noise, sample: Sample, predicted: Array, own: int) -> Array | None:
    """Those that a fit with these predictions would end with. Where they are far off, the rows stand in."""
    if noise.is_even:
        return None
    predicted = np.where(np.isfinite(predicted), predicted, sample.y)
    size = np.abs(predicted).clip(np.abs(sample.y) / tuning.FAR_OFF, np.abs(sample.y) * tuning.FAR_OFF)
    variance = Scatter(noise, sample, size, own).variance
    return sample.weights / variance * np.nan_to_num(Scatter(noise, sample, predicted, own).trust, nan=1.0)


def _pooled_weights(model: Model, sample: Sample, theta: Array) -> Array:
    """For one curve through all groups: each row scatters about it as the groups' curves do there."""
    found = np.isfinite(theta).all(axis=1)
    curves = [
        model.form.predict(sample.X, theta[g]) for g in sample.representatives(tuning.SPREAD_CURVES, found)
    ]
    noise = np.nanmean(sample.weights * (sample.y - model.form.predict(sample.X, sample.each(theta))) ** 2)
    low, high = np.quantile(curves, [0.16, 0.84], axis=0) if curves else np.zeros((2, 1))
    variance = np.nan_to_num((high - low) / 2, posinf=0.0) ** 2 + np.nan_to_num(noise) / sample.weights
    return 1 / (variance + 1e-3 * variance.mean() + 1e-300)


def _spans_decades(sample: Sample, noise: Noise, predicted: Array) -> bool:
    """Whether the measurements are mostly far smaller than this noise would be there, which no noise allows.

    The fit has then followed the few largest rows, and says nothing of the rest.
    """
    scatter = Scatter(noise, sample, predicted, 0)
    deviation = np.sqrt(sample.each(sample.means(scatter.residuals**2)) * scatter.variance)
    is_dwarfed = (np.abs(sample.y) < deviation / tuning.DWARFED) & (sample.y != 0)
    return bool(sample.precision is None and is_dwarfed.mean() > tuning.DWARFED_SHARE)


def _least_size(sample: Sample) -> float:
    """A floor that leaves out only the few rows at which a curve crosses zero, or underflows."""
    sizes = np.abs(sample.y[sample.y != 0])
    return float(max(np.quantile(sizes, 0.02), 1e-30 * sizes.max()))


def _kind(noise: Noise) -> tuple[bool, ...]:
    return bool(noise.power), bool(noise.tails), bool(noise.drift)


def _rounded(noise: Noise, sample: Sample) -> Noise:
    def on_grid(value: float, unit: float, steps: float) -> float:
        return float(unit * 2 ** (np.round(np.log2(value / unit) * steps) / steps))

    if noise.floor:
        unit = 1.0 if noise.floor_is_relative else float(np.abs(sample.y).max())
        noise = noise.but(floor=on_grid(noise.floor, unit, tuning.STEPS_PER_DOUBLING))
    if drift := noise.drift:
        correlation = round(1 - on_grid(1 - drift.correlation, 1.0, 2 * tuning.STEPS_PER_DOUBLING), 4)
        noise = noise.but(drift=Drift(drift.along, correlation, drift.share))
    return noise


def _losses(model: Model, sample: Sample, theta: Array) -> Array:
    """By group, in terms that can be compared between noises."""
    predicted = model.form.predict(sample.X, sample.each(theta))
    losses = Scatter(model.noise, sample, predicted, int(model.having(Role.OWN).sum())).loss
    return losses * share_not_drift(model, sample, theta) if model.noise.drift else losses


def _weigh_alike(new: Array | None, old: Array | None, sample: Sample) -> bool:
    if new is None or old is None:
        return new is old
    change = np.log(new / old)
    return bool(np.std(change - sample.each(sample.means(change))) < tuning.NEAR_WEIGHTS)
