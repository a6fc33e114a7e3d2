"""The noise that a search judges all its forms under, and how it is learnt from the best of them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.evaluation.evaluator import Evaluator
from wheeler.fitting.effort import REFINE
from wheeler.forms import Array
from wheeler.inference.curves import form_of
from wheeler.inference.decades import looks_relative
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
    glimpse: Sample | None = None  # What the screen sees of its groups, if that is not their own rows.

    def is_of_the_kind_of(self, other: "Weighing") -> bool:
        return _kind(self.noise) == _kind(other.noise)


class Learner:
    """Learns the noise from fits to the panel, as `fit` would, and remembers what each form showed."""

    def __init__(self, panel: Evaluator):
        self._panel, self._sample = panel, panel.sample
        self.is_dear = len(panel.sample.y) > tuning.DEAR_ROWS  # To learn anew, or to judge all forms anew.
        self.is_dear |= bool(panel.dataset.schema.timing)
        self.patience = 0.1 if self.is_dear else 1.0  # A form with idle constants would descend for ever.
        self._learnt: dict[str | None, Learnt] = {}
        self._level = -np.inf  # The mean score of the closest fit at the last review.

    @np.errstate(all="ignore")
    def first_guess(self) -> Weighing | None:
        """Relative noise, for a target that several inputs spread over decades.

        Under even noise, the first pursuits would pile up terms to follow the few largest rows.
        """
        sample = self._sample
        if sample.X.shape[1] < 2 or sample.precision is not None or self._panel.population:
            return None
        if not looks_relative(sample):
            return None
        noise = _relative(sample)
        return Weighing(
            noise, 1 / Scatter(noise, sample, sample.y, 0).variance_at(np.abs(sample.y), sample.owners), 1
        )

    @np.errstate(all="ignore")
    def reweighed(self, current: Weighing, leader: Submission, closest: Submission) -> Weighing:
        """In mid-search. It is `current` itself unless that is materially wrong."""
        sample, level, self._level = self._sample, self._level, float(np.nanmean(closest.scores))
        if is_noiseless(closest):
            return current
        if self._level > level + tuning.STILL_GAINING and not self._panel.population:
            # Most of what is left is misfit, which would pass for noise of any kind.
            model, theta = Model(leader.form(self._panel.dataset.symbols), current.noise), leader.theta
            if current.noise.power or not _spans_decades(model, sample, theta):
                return current
            model = replace(model, noise=_relative(sample))
        else:
            model, theta = self.model_of(leader, closest)
        if self._panel.population:
            if current.weights is not None and _kind(model.noise) == _kind(current.noise):
                return current
            return Weighing(model.noise, _pooled_weights(model, sample, theta), current.number + 1)
        noise = model.noise
        if _kind(noise) == _kind(current.noise):
            ratios = _losses(replace(model, noise=current.noise), sample, theta) / _losses(
                model, sample, theta
            )
            needed = tuning.BETTER_NOISE + tuning.BETTER_NOISE_A_ROW * len(sample.y)
            noise = noise if np.nansum(sample.sizes * np.log(ratios)) / 2 > needed else current.noise
        weights = _fixed_weights(replace(model, noise=noise), sample, theta)
        if noise == current.noise and _weigh_alike(weights, current.weights, sample):
            return current
        self._level = -np.inf  # Scores under the new noise are on another footing.
        return Weighing(noise, weights, current.number + 1)

    @np.errstate(all="ignore")
    def model_of(self, leader: Submission, closest: Submission, is_last: bool = False) -> tuple[Model, Array]:
        """The noise that two fits show, with the form and constants that it was learnt from.

        Misfit passes for drift, so a drift must show in the closest fit too, however large its form.
        """
        panel, sample = self._panel, self._sample
        if leader.sides and not panel.population:
            model, fits, misses = self._learnt_from(leader)
            return replace(model, noise=_unless_near(model.noise, panel.noise, misses)), fits.theta
        if panel.population:
            model = Model(form_of(leader, panel.dataset.schema), population=True)
            fitted = panel.evaluate_model(model, REFINE, leader.theta, panel.scorer.unknown & ~Unknown.LEVELS)
            return replace(model, noise=_rounded(fitted.noise or panel.scorer.noise, sample)), fitted.theta
        learnt = self._learnt_from(leader)
        if learnt.model.noise.drift or learnt.misses:
            second = self._learnt_from(closest)
            if not second.model.noise.drift or (learnt.misses and not second.misses):
                learnt = second
        noise, theta = learnt.model.noise.but(levels=panel.scorer.noise.levels), learnt.fits.theta
        if drift := noise.drift:
            is_smooth = drift.correlation > tuning.SMOOTH or self.is_dear
            if (learnt.misses and is_smooth) or drift.correlation * drift.share > tuning.GLASSY:
                noise = noise.but(drift=None)
        is_too_late = is_last and self.is_dear and not panel.noise.power  # To find forms for the small rows.
        if not is_too_late and _spans_decades(replace(learnt.model, noise=noise), sample, theta):
            noise = _relative(sample)
        return replace(learnt.model, noise=_rounded(noise, sample)), theta

    def misses(self, fit: Submission) -> bool:
        """Whether the form's residuals have a pattern that is not noise."""
        return self.can_tell and fit.expression is not None and self._learnt_from(fit).misses

    @property
    def can_tell(self) -> bool:
        """Whether there are residuals to look at: the engine's own, and enough of them in each group."""
        return self._panel.scorer.is_batched and not self._panel.population

    def _learnt_from(self, fit: Submission) -> Learnt:
        """With no constant shared."""
        if fit.expression not in self._learnt:
            scorer, form = self._panel.scorer, replace(form_of(fit, self._panel.dataset.schema), shared=())
            effort = replace(REFINE, hurried=False, patience=self.patience / 2)
            model, sample, theta = self._panel.posed(Model(form, scorer.noise), effort, fit.theta)
            self._learnt[fit.expression] = fit_and_learn(
                model, sample, effort, theta, scorer.unknown | Unknown.KIND
            )
        return self._learnt[fit.expression]


def is_noiseless(fit: Submission) -> bool:
    """Whether the fit is closer than any measurement, so that what it leaves is misfit or rounding."""
    r2 = fit.statistics.get("r2", np.zeros(1))
    return bool((r2 > 1 - tuning.NOISELESS).mean() > 0.5 and not (fit.noise and fit.noise.power))


def _scatter(model: Model, sample: Sample, theta: Array) -> Scatter:
    predicted = model.form.predict(sample.X, sample.each(theta))
    return Scatter(model.noise, sample, predicted, int(model.having(Role.OWN).sum()))


def _fixed_weights(model: Model, sample: Sample, theta: Array) -> Array | None:
    """Those that this fit would end with. Where its predictions are far off, the rows stand in for them."""
    if model.noise.is_even:
        return None
    scatter, measured = _scatter(model, sample, theta), np.abs(sample.y)
    size = np.where(np.isfinite(scatter.predicted), np.abs(scatter.predicted), measured)
    size = size.clip(measured / tuning.FAR_OFF, measured * tuning.FAR_OFF)
    return sample.weights / scatter.variance_at(size, sample.owners) * np.nan_to_num(scatter.trust, nan=1.0)


def _pooled_weights(model: Model, sample: Sample, theta: Array) -> Array:
    """For one curve through all groups: each row scatters about it as the groups' curves do there."""
    found = np.asarray(np.isfinite(theta).all(axis=1))
    curves = [
        model.form.predict(sample.X, theta[g]) for g in sample.representatives(tuning.SPREAD_CURVES, found)
    ]
    noise = np.nanmean(sample.weights * (sample.y - _scatter(model, sample, theta).predicted) ** 2)
    low, high = np.quantile(curves, [0.16, 0.84], axis=0) if curves else np.zeros((2, 1))
    variance = np.nan_to_num((high - low) / 2, posinf=0.0) ** 2 + np.nan_to_num(noise) / sample.weights
    return 1 / (variance + 1e-3 * variance.mean() + 1e-300)


def _spans_decades(model: Model, sample: Sample, theta: Array) -> bool:
    """Whether the measurements are mostly far smaller than this noise would be there, which no noise allows.

    The fit has then followed the few largest rows, and says nothing of the rest.
    """
    scatter = _scatter(model, sample, theta)
    deviation = np.sqrt(sample.each(sample.means(scatter.residuals**2)) * scatter.variance)
    is_dwarfed = (np.abs(sample.y) < deviation / tuning.DWARFED) & (sample.y != 0)
    return bool(sample.precision is None and is_dwarfed.mean() > tuning.DWARFED_SHARE)


def _relative(sample: Sample) -> Noise:
    """With a floor that leaves out only the few rows at which a curve crosses zero, or underflows."""
    sizes = np.abs(sample.y[sample.y != 0])
    return RELATIVE.but(floor=float(max(np.quantile(sizes, 0.02), 1e-30 * sizes.max())))


def _kind(noise: Noise) -> tuple[bool, ...]:
    return bool(noise.power), bool(noise.tails), bool(noise.drift)


def is_near(new: Noise, old: Noise) -> bool:
    """Whether they differ only by a floor that hardly moves the errors."""
    return new.but(floor=old.floor) == old and old.floor / 2 <= new.floor <= 2 * old.floor


def _unless_near(new: Noise, old: Noise, misses: bool) -> Noise:
    """For a system. Its misfit would pass for any noise, and a slight change is not worth new fits."""
    ratios = [mine.spread / other.spread for mine, other in zip(new.series, old.series, strict=True)] or [1]
    new = new.but(levels=old.levels)
    is_same = max(ratios) < tuning.NEAR_SERIES * min(ratios) and is_near(new.but(series=old.series), old)
    return old if is_same or misses else new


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
    losses = _scatter(model, sample, theta).loss
    return losses * share_not_drift(model, sample, theta) if model.noise.drift else losses


def _weigh_alike(new: Array | None, old: Array | None, sample: Sample) -> bool:
    if new is None or old is None:
        return new is old
    change = np.log(new / old)
    return bool(np.std(change - sample.each(sample.means(change))) < tuning.NEAR_WEIGHTS)
