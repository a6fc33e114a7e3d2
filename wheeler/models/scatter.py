"""The residuals of a fit under a noise model: their weights, their level and their likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from wheeler.forms import Array
from wheeler.models.censoring import Limits, Tail, likeliest_variance
from wheeler.models.model import Model, Role
from wheeler.models.noise import Noise
from wheeler.models.sample import EXACT, ROUNDING, Indices, Sample

_FEW_ROWS = 1.5  # Huber's correction assumes a known scale. This multiple keeps 95% coverage at 8 rows.
_WIDE = 1e6  # The mean square of a group's rows, over their geometric mean square.


@dataclass(frozen=True, eq=False)
class Scatter:
    """A fit's residuals under a noise model, with the weights, level and loss that follow from them.

    Arrays are by row, or by group where they say so. Use it under `np.errstate`, since a failed group is NaN.
    """

    noise: Noise
    sample: Sample
    predicted: Array
    own: int  # How many constants each group has fitted for itself.
    is_joint: bool = False  # Groups that share constants have one level, unless the noise gives each its own.

    @classmethod
    def of(cls, model: Model, sample: Sample, predicted: Array) -> "Scatter":
        own, shared = model.having(Role.OWN), model.having(Role.SHARED)
        return cls(model.noise, sample, predicted, int(own.sum()), bool(shared.any()))

    def variance_at(self, predicted: Array, groups: Indices) -> Array:
        """The variance function at any predictions in these groups, without the level and sigma."""
        noise, sample = self.noise, self.sample
        if not noise.power:
            return np.broadcast_to(1.0, len(predicted))
        # A prediction of zero would have infinite weight.
        least = 1e-6 * sample.magnitude if noise.counts else sample.smallest / 2
        floor = noise.floor * (sample.magnitude[groups] if noise.floor_is_relative else 1.0)
        return np.maximum(np.abs(predicted), least[groups]) ** noise.power + floor**noise.power

    @cached_property
    def variance(self) -> Array:
        return self.variance_at(self.predicted, self.sample.owners)

    @cached_property
    def residuals(self) -> Array:
        """The Pearson residuals: each over its row's relative standard deviation. A censored row has 0."""
        return self._gaps if self.sample.censored is None else self._gaps * self.sample.is_measured

    @cached_property
    def _gaps(self) -> Array:
        return (self.sample.y - self.predicted) * np.sqrt(self.sample.weights / self.variance)

    @cached_property
    def trust(self) -> Array:
        """The robust weights. Under heavy tails, a row's falls as its residual grows."""
        if not (tails := self.noise.tails):
            return np.broadcast_to(1.0, len(self.predicted))
        trust = (tails + 1) / (tails + self.residuals**2 / self.sample.each(self.student_scale))
        return np.where(self.sample.is_measured, trust, 1.0)

    @cached_property
    def weights(self) -> Array:
        """The weights for iteratively reweighted least squares on `targets`."""
        return self.full_weights if self.sample.censored is None else self.full_weights * self._limits.shares

    @property
    def targets(self) -> Array:
        return self.sample.y if self.sample.censored is None else self._limits.targets

    @property
    def working(self) -> Sample:
        """The plain least-squares problem that has this fit as its solution."""
        targets = np.where(np.isfinite(self.targets), self.targets, self.sample.y)
        return replace(self.sample, y=targets, precision=np.nan_to_num(self.weights, nan=1.0), censored=None)

    @cached_property
    def full_weights(self) -> Array:
        """The weights as they would be if no row were censored."""
        weights = self.sample.weights / self.variance * self.trust
        return weights / self.sample.each(self.level) if self.noise.levels else weights

    @cached_property
    def spare(self) -> Indices:
        """By group: the residual degrees of freedom, which are its measured rows less its own constants."""
        return np.maximum(self.sample.measured - self.own, 0)

    @cached_property
    def squares(self) -> Array:
        """By group: over `spare`, this is the variance by which inv(J'WJ) gives the constants' covariance.

        For independent Gaussian noise it is the sum of squared residuals. Censored rows add what they say
        of the level: more if the curve lies on their wrong side, and less if it lies just beyond them.
        """
        if self.sample.censored is None or self.noise.tails:
            return self._measured_squares
        return (
            self._measured_squares + self._squared_scale * self.sample.sums(self._limits.scale_score)
        ).clip(0)

    @cached_property
    def _measured_squares(self) -> Array:
        sample, noise, residuals = self.sample, self.noise, self.residuals
        if noise.tails:
            residuals = self._pseudo_residuals(noise.tails)
        if noise.power:  # Where the curve is zero by design, an error has no relative size.
            zeros = sample.sums(1.0 * (self.predicted == 0) * sample.is_measured)
            inflation = np.sqrt(1 + zeros / (self.spare - zeros).clip(1))
            residuals = residuals * (self.predicted != 0) * sample.each(inflation)
        if not noise.drift:
            return sample.sums(residuals**2)
        # A fit absorbs much of a slow drift, but hardly any of the steps from row to row.
        order, linked = sample.sequence(noise.drift.along)
        carried, ordered = noise.drift.correlation * noise.drift.share * linked, residuals[order]
        return sample.sums((ordered - carried * np.roll(ordered, 1)) ** 2 / (1 - carried**2))

    @cached_property
    def level(self) -> Array:
        """By group: the prior's level, moved towards the group's own. Without a prior, 1."""
        prior, sample = self.noise.levels, self.sample
        if prior is None or self.noise.is_known:
            return np.ones(len(sample))
        expected = prior.typical * sample.magnitude**prior.slope
        level = (prior.freedom * expected + np.nan_to_num(self.squares)) / (prior.freedom + self.spare)
        return np.maximum(level, ROUNDING * sample.scale / sample.sums(self.variance))

    @cached_property
    def loss(self) -> Array:
        """By group: the deviance of counts, or else the even Gaussian sum of squares that is as likely."""
        sample, tails = self.sample, self.noise.tails
        if self.noise.counts:
            y, rate = sample.y, np.where(sample.y > 0, self.variance, self.predicted.clip(0))
            deviance = 2 * np.abs(y * np.log(np.where(y > 0, y / rate, 1.0)) + rate - y)
            is_negative = self.predicted < -1e-3 * sample.each(sample.magnitude)
            return sample.sums(np.where(is_negative, np.inf, deviance))
        loss = sample.sums(self.residuals**2)
        if tails:
            logs = self._means(np.log1p(self.residuals**2 / sample.each(tails * self.student_scale)))
            loss = np.minimum(sample.measured * self.student_scale * np.exp((tails + 1) * logs), 1e3 * loss)
        if sample.censored is not None:
            loss = self._with_limits(loss)
        return loss * np.exp(self._means(np.log(self.variance))) if self.noise.power else loss

    def limits_at(self, predicted: Array, rows: Indices) -> Limits:
        """These rows' working targets and weights at other predictions, with the noise as it is here."""
        sample, owners = self.sample, self.sample.owners[rows]
        if sample.censored is None:
            return Limits.none(sample.y[rows])
        variance = self._squared_scale[owners] * self.variance_at(predicted, owners) / sample.weights[rows]
        sides, y = sample.censored[rows], sample.y[rows]
        return Limits.of(sides, y, predicted, np.sqrt(variance), self.noise.tails)

    @cached_property
    def unit(self) -> Array:
        """By group: the weighted sum of squares that costs half a nat, for a sample with censored rows."""
        return self._squared_scale / self.level

    @cached_property
    def _limits(self) -> Limits:
        return self.limits_at(self.predicted, np.arange(len(self.predicted)))

    @cached_property
    def _pools(self) -> Indices:
        """By group: which noise level it has."""
        count = len(self.sample)
        return np.zeros(count, np.int64) if self.is_joint and not self.noise.levels else np.arange(count)

    @cached_property
    def _squared_scale(self) -> Array:
        """By group: the squared scale of the noise against which limits are judged."""
        if self.noise.is_known or self.noise.tails:
            return np.ones(len(self.sample)) if self.noise.is_known else self.student_scale
        if not (prior := self.noise.levels):
            return self._likeliest_variance
        expected = prior.typical * self.sample.magnitude**prior.slope
        return self._variance_given(prior.freedom * expected, prior.freedom + self.spare)

    @cached_property
    def _likeliest_variance(self) -> Array:
        return self._variance_given(0.0, self.sample.measured)

    def _variance_given(self, squares: Array | float, rows: np.ndarray) -> Array:
        """By group: the likeliest variance, with a prior's further `squares`, on so many `rows` in all."""
        sample, censored = self.sample, np.flatnonzero(~self.sample.is_measured)
        assert sample.censored is not None
        squares = squares + sample.sums(self.residuals**2)
        is_fitted = np.isfinite(squares)
        least = sample.least_loss / sample.sums(self.variance)
        squares, rows, least = (self._pooled(each, is_fitted) for each in (squares, rows, least))
        censored = censored[is_fitted[sample.owners[censored]]]
        gaps, pools = -(sample.censored * self._gaps)[censored], self._pools[sample.owners[censored]]
        return likeliest_variance(squares, rows, gaps, pools, least)[self._pools]

    def _with_limits(self, loss: Array) -> Array:
        """The sum of squares of the measured rows that would be as likely as they and the limits are."""
        sample, rows = self.sample, self.sample.measured.clip(1)
        if self.noise.is_known or self.noise.tails:
            deviance = 2 * sample.sums(self._limits.neg_log_likelihood)
            return loss + deviance if self.noise.is_known else loss * np.exp(deviance / rows)
        assert sample.censored is not None
        variance = self._likeliest_variance
        margins = -sample.censored * self._gaps / np.sqrt(sample.each(variance))
        of_limits = Tail.at(margins).neg_log_likelihood * ~sample.is_measured
        deviance = loss / variance + 2 * sample.sums(of_limits)
        counts = np.isfinite(deviance) & (sample.measured > 0)
        total, rows = (self._pooled(each, counts)[self._pools] for each in (deviance, rows))
        share = np.where(total > 0, deviance / total, 0 * deviance)
        return rows * variance * np.exp(total / rows - 1) * share

    def _pooled(self, by_group: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Sums over the groups that have each noise level, counting only those in `among`."""
        return np.bincount(self._pools, np.where(among, by_group, 0))

    def _means(self, by_row: Array) -> Array:
        """Each group's mean over its measured rows."""
        sample = self.sample
        return sample.means(by_row, None if sample.censored is None else sample.is_measured.astype(float))

    @cached_property
    def student_scale(self) -> Array:
        """By group: the likeliest squared scale of Student's t, by Newton's method on its logarithm."""
        sample, tails, squares = self.sample, self.noise.tails, self.residuals**2
        assert tails
        typical = sample.means(self.variance)
        least = sample.least_loss / sample.sizes / typical
        # Where the constants can meet most of the rows, the likeliest scale would be zero.
        goal = np.minimum(1 / (tails + 1), self.spare.clip(1) / (2 * sample.measured))
        scale = np.exp(self._means(np.log(squares + sample.each(least))) + 1)
        for _ in range(30):
            shares = squares / (squares + sample.each(tails * scale))
            mean = self._means(shares)
            step = ((mean - goal) / (mean - self._means(shares**2) + 1e-300)).clip(-2, 2)
            before, scale = scale, np.maximum(scale * np.exp(step), least)
            if not (np.abs(scale - before) > 1e-2 * scale).any():
                break
        return scale

    def _pseudo_residuals(self, tails: float) -> Array:
        """Residuals whose squares give Huber's (1981) errors of an M-estimate, corrected for few rows."""
        sample, trust = self.sample, self.trust
        slope = trust * (2 * trust * tails / (tails + 1) - 1)  # Of the influence, trust*residual.
        mean = self._means(slope).clip(0.2)
        correction = 1 + _FEW_ROWS * self.own / self.spare.clip(1) * (self._means(slope**2) / mean**2 - 1)
        return trust * self.residuals * sample.each(correction * np.sqrt(self._means(trust)) / mean)


@np.errstate(all="ignore")
def gain(noise: Noise, sample: Sample, loss: Array) -> Array:
    """The log-likelihood per row that fits with these losses gain over a constant."""
    if noise.counts:
        null_deviance = Scatter(noise, sample, sample.each(sample.means(sample.y)), 1).loss
        return (null_deviance - loss) / (2 * sample.sizes)
    is_plain = not noise.tails and sample.censored is None
    reference = sample.total if is_plain else _loss_of_constant(noise.tails, sample)
    return gain_over(loss * magnification(noise, sample), reference, sample)


@np.errstate(all="ignore")
def magnification(noise: Noise, sample: Sample) -> Array | float:
    """By group: 1, unless relative errors span so many decades that any loss would pass for rounding.

    Such a loss is of the size of the usual row, and the sums of squares are of that of the largest.
    """
    if noise.power < 2:
        return 1.0
    usual = np.exp(sample.means(np.log(Scatter(noise, sample, sample.y, 0).variance * sample.weights)))
    return np.fmax(sample.scale / (_WIDE * sample.sizes * usual), 1.0)


@np.errstate(all="ignore")
def gain_over(loss: Array, reference: Array, sample: Sample) -> Array:
    """-ln(loss/reference)/2. A flat group has nothing to explain: it scores 0 at best."""
    unexplained = np.maximum(np.maximum(loss, ROUNDING * sample.scale) / reference, EXACT)
    return -0.5 * np.log(np.where(sample.is_flat, 1 + loss / sample.scale, unexplained)) + 0.0


@lru_cache(maxsize=4)
def _loss_of_constant(tails: float | None, sample: Sample) -> Array:
    centre = sample.medians(sample.y)
    for _ in range(200):
        scatter = Scatter(Noise(tails=tails), sample, sample.each(centre), 1)
        before, centre = centre, sample.means(scatter.targets, scatter.weights)
        moved = (centre - before) ** 2 * sample.sums(sample.weights)
        if not (moved > 1e-7 * scatter.loss + ROUNDING * sample.scale).any():
            break
    return scatter.loss
