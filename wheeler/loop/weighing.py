"""The noise that a search judges all its forms under, and how it is learnt from the best of them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.evaluation.evaluator import Evaluator
from wheeler.fitting.effort import PROPOSED
from wheeler.forms import Array
from wheeler.inference.learning import Learnt, fit_and_learn
from wheeler.models.model import Model, Role
from wheeler.models.noise import RELATIVE, Noise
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
    """What two fits to the panel say of the noise. It is `current` itself unless that is materially wrong.

    Misfit passes for drift, so a drift must show in the closest fit too, however large its form.
    """
    sample, learnt = panel.sample, learnt_from(panel, leader)
    if (learnt.model.noise.drift or learnt.misses) and closest is not leader:
        second = learnt_from(panel, closest)
        if not second.model.noise.drift or (learnt.misses and not second.misses):
            learnt = second
    noise = learnt.model.noise.but(levels=panel.scorer.noise.levels)
    if learnt.misses:
        noise = noise.but(drift=None)
    predicted = learnt.model.form.predict(sample.X, sample.each(learnt.fits.theta))
    if _spans_decades(sample, noise, predicted):
        noise = RELATIVE.but(floor=_least_size(sample))
    if is_near(noise, current.noise):
        noise = current.noise
    weights = fixed_weights(noise, sample, predicted, int(learnt.model.having(Role.OWN).sum()))
    if noise == current.noise and _weigh_alike(weights, current.weights, sample):
        return current
    return Weighing(noise, weights, current.number + 1)


def learnt_from(panel: Evaluator, fit: Submission) -> Learnt:
    """What `fit` would make of this form's noise."""
    scorer, form = panel.scorer, fit.form(panel.dataset.symbols)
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


def is_near(new: Noise, old: Noise) -> bool:
    """Whether errors would be much the same under either."""

    def reach(noise: Noise) -> float:  # The rows that a drift takes to fade.
        return 1 / (1 - noise.drift.correlation * noise.drift.share) if noise.drift else 1.0

    if new.but(floor=0.0, drift=None) != old.but(floor=0.0, drift=None) or _kind(new) != _kind(old):
        return False
    is_along_same = not (new.drift and old.drift) or new.drift.along == old.drift.along
    pairs = ((new.floor, old.floor, tuning.NEAR_FLOOR), (reach(new), reach(old), tuning.NEAR_REACH))
    return is_along_same and all(max(a, b) <= factor * min(a, b) for a, b, factor in pairs)


def _weigh_alike(new: Array | None, old: Array | None, sample: Sample) -> bool:
    if new is None or old is None:
        return new is old
    change = np.log(new / old)
    return bool(np.std(change - sample.each(sample.means(change))) < tuning.NEAR_WEIGHTS)
