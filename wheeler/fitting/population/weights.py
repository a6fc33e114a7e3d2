"""The rows' weights in a population's fit, where groups may be too small to judge their own noise.

A group's level and a row's trust are hidden factors in the variance. Each takes its expected value, and
pays for it in the likelihood by the variational bound.
"""

import math
from typing import NamedTuple

import numpy as np

from wheeler.fitting.whitening import log_determinant
from wheeler.forms import Array
from wheeler.models.censoring import Limits
from wheeler.models.noise import Noise
from wheeler.models.sample import Mask, Sample
from wheeler.models.scatter import Scatter

_log_gamma = np.vectorize(math.lgamma, otypes=[float])


class Weighting(NamedTuple):
    """The rows' weights under a noise model, and what they add to the likelihood."""

    weights: Array  # By row.
    log_normaliser: Array  # By group: what they add to a Gaussian log-likelihood that has unit weights.
    levels: Array  # By group: its variance, over the population's.
    trust: Array | float = 1.0  # By row. Under heavy tails it falls as the residual grows.
    limits: Limits | None = None  # Where rows are censored, they have only a share of these weights.

    @classmethod
    def even(cls, noise: Noise, sample: Sample) -> "Weighting":
        return cls(sample.weights, _log_normaliser(noise, sample, sample.weights), np.ones(len(sample)))

    @classmethod
    def of(
        cls,
        noise: Noise,
        sample: Sample,
        predicted: Array,
        is_blank: Mask,
        variance: float,
        last: "Weighting | None",
        used: Array,
    ) -> "Weighting":
        """With no `last` weights the hidden factors are 1. `used` is `Mixed.effective_constants`."""
        predicted = np.where(np.isfinite(predicted), predicted, sample.y)
        variances = Scatter(noise, sample, predicted, 0).variance
        if is_blank.any() and not noise.counts:  # They have no signal to go by, so they get a usual variance.
            variances = np.where(is_blank, np.exp(np.log(variances[~is_blank]).mean()), variances)
        weights = sample.weights / variances
        squares = weights * (sample.y - predicted) ** 2 / variance
        if noise.counts and noise.is_known:
            poisson = -sample.y * np.log(weights) - 1 / weights - _log_gamma(sample.y + 1)
            return cls(
                weights, sample.sums(poisson + (squares + math.log(2 * math.pi)) / 2), np.ones(len(sample))
            )
        prior = None if noise.is_known else noise.levels
        levels = prior.typical * sample.magnitude**prior.slope if prior else np.ones(len(sample))
        log_normaliser, trust = np.zeros(len(sample)), np.ones(len(weights))
        if last and (prior or noise.tails):
            # The curve is in doubt too, so a row's true error is expected to exceed its residual.
            squares += sample.each(used * last.levels / sample.sums(trust * last.trust))
            squares = np.where(is_blank & (sample.y == 0), sample.each(last.levels), squares)
            squares *= sample.is_measured
        if last and prior:
            factor = (prior.freedom + sample.measured) / (
                prior.freedom + sample.sums(squares * last.trust) / levels
            )
            log_normaliser += _bound(factor, prior.freedom, sample.measured)
            levels = levels / factor
        if last and noise.tails:
            trust = (noise.tails + 1) / (noise.tails + squares / sample.each(levels))
            trust = np.where(sample.is_measured, trust, 1.0)
            log_normaliser += sample.sums(_bound(trust, noise.tails, np.ones(1)) * sample.is_measured)
        weights = weights * trust / sample.each(levels)
        weighting = cls(weights, log_normaliser + _log_normaliser(noise, sample, weights), levels, trust)
        if sample.censored is None:
            return weighting
        limits = Limits.of(sample.censored, sample.y, predicted, np.sqrt(variance / weights), noise.tails)
        # The Gaussian terms of each working row are taken back, and its true likelihood put in their place.
        gaussian = limits.squares + (limits.squares - limits.scale_score) * math.log(2 * math.pi * variance)
        correction = sample.sums(gaussian / 2 - limits.neg_log_likelihood)
        return weighting._replace(log_normaliser=weighting.log_normaliser + correction, limits=limits)

    def rows(self, sample: Sample) -> np.ndarray:
        """Each group's count of rows. A censored one counts so that the slope by the noise is right."""
        return sample.measured + (
            sample.sums(self.limits.squares - self.limits.scale_score) if self.limits else 0
        )


def _log_normaliser(noise: Noise, sample: Sample, weights: Array) -> Array:
    return (sample.sums(np.log(weights) * sample.is_measured) - log_determinant(sample, noise.drift)) / 2


def _bound(factor: Array, freedom: float, rows: np.ndarray) -> Array:
    """The variational bound's term for a factor in the precision of so many rows, with a χ² prior."""
    before, after = freedom / 2, (freedom + rows) / 2
    gammas = _log_gamma(after) - after * np.log(after) - math.lgamma(before) + before * math.log(before)
    return before * (np.log(factor) - factor) + gammas + after
