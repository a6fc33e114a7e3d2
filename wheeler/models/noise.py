"""How measurements scatter about the true curve: one object for weights, likelihood, errors and bands."""

from functools import lru_cache
from typing import Annotated

import msgspec
import numpy as np

from wheeler.forms import Array
from wheeler.models.sample import EXACT, ROUNDING, Sample


class Noise(msgspec.Struct, frozen=True, tag_field="kind", tag="continuous"):
    """A row's variance is its group's level, times its sigma squared, times a power of its prediction.

    Methods take the sample that was fitted and a prediction for each of its rows.
    """

    power: Annotated[float, msgspec.Meta(ge=0, le=4)] = 0.0  # 0 for even noise, 2 for relative errors.
    tails: Annotated[float, msgspec.Meta(ge=1)] | None = None  # Student's degrees of freedom. None: Gaussian.

    @property
    def is_even(self) -> bool:
        """Whether the weights are known before the fit, so that it is plain least squares."""
        return not (self.power or self.tails)

    def variance(self, sample: Sample, predicted: Array, at: tuple[Array, np.ndarray] | None = None) -> Array:
        """Of each row, up to its group's level and its sigma. `at` gives other rows' predictions and groups.

        Its geometric mean is 1 in each group, so that sums of squares stay in the target's units.
        """
        if not self.power:
            return np.broadcast_to(1.0, len(at[0] if at else predicted))
        least = self._least_size(sample)
        sizes = np.maximum(np.abs(predicted), sample.each(least))
        typical = np.exp(sample.means(np.log(sizes)))
        if at:
            return (np.maximum(np.abs(at[0]), least[at[1]]) / typical[at[1]]) ** self.power
        return (sizes / sample.each(typical)) ** self.power

    def weights(self, sample: Sample, predicted: Array) -> Array:
        """Least squares with these weights, repeated until they settle, is the fit under this noise."""
        weights = sample.weights / self.variance(sample, predicted)
        if not self.tails:
            return weights
        squares = weights * (sample.y - predicted) ** 2
        return weights * (self.tails + 1) / (self.tails + squares / sample.each(self._scale(sample, squares)))

    def first_weights(self, sample: Sample) -> Array:
        """Those to begin with, before there is a curve. Rows unlike their neighbours may be outliers."""
        if not self.tails:
            return self.weights(sample, sample.y)
        guess = _local_medians(sample)
        weights = sample.weights / self.variance(sample, guess)
        squares = weights * (sample.y - guess) ** 2
        usual = np.maximum(4 * sample.medians(squares), 1e-3 * sample.total / sample.sizes + 1e-300)
        return weights * (self.tails + 1) / (self.tails + squares / sample.each(usual))

    def loss(self, sample: Sample, predicted: Array) -> Array:
        """Each group's sum of squares, or under heavy tails the one that has the same likelihood."""
        squares = sample.weights / self.variance(sample, predicted) * (sample.y - predicted) ** 2
        if not self.tails:
            return sample.sums(squares)
        scale = self._scale(sample, squares)
        surprise = sample.means(np.log1p(squares / sample.each(self.tails * scale)))
        return np.minimum(
            sample.sizes * scale * np.exp((self.tails + 1) * surprise), 1e3 * sample.sums(squares)
        )

    @np.errstate(all="ignore")
    def gain(self, sample: Sample, loss: Array) -> Array:
        """The log-likelihood per row that fits with these losses gain over a constant."""
        return gain_over(loss, _loss_of_constant(self.tails, sample) if self.tails else sample.total, sample)

    def _least_size(self, sample: Sample) -> Array:
        """A prediction of zero would have infinite weight, so it counts as half the least measurement."""
        sizes = np.where(sample.y == 0, np.inf, np.abs(sample.y))
        return np.nan_to_num(np.minimum.reduceat(sizes, sample.offsets[:-1]) / 2, posinf=1.0)

    def _scale(self, sample: Sample, squares: Array) -> Array:
        """Each group's likeliest squared scale for Student's t, by Newton's method on its logarithm."""
        assert self.tails
        least = np.maximum(EXACT * sample.total, ROUNDING * sample.scale) / sample.sizes
        scale = np.exp(sample.means(np.log(squares + sample.each(least))) + 1)
        for _ in range(30):
            shares = squares / (squares + sample.each(self.tails * scale))
            mean = sample.means(shares)
            step = ((mean - 1 / (self.tails + 1)) / (mean - sample.means(shares**2) + 1e-300)).clip(-2, 2)
            before, scale = scale, np.maximum(scale * np.exp(step), least)
            if not (np.abs(scale - before) > 1e-2 * scale).any():
                break
        return scale


class Counts(Noise, frozen=True, tag="poisson"):
    """Poisson noise, whose variance is its mean."""

    power: float = 1.0

    def first_weights(self, sample: Sample) -> Array:
        return self.weights(sample, sample.y + sample.each(0.1 * sample.means(sample.y)))

    def loss(self, sample: Sample, predicted: Array) -> Array:
        """The deviance. A count below zero cannot be, so to predict one fails the group."""
        y, least = sample.y, sample.each(self._least_size(sample))
        rate = np.maximum(predicted, least * (y > 0))
        deviance = 2 * (y * np.log(np.where(y > 0, y / rate, 1.0)) + rate - y)
        return sample.sums(np.where(predicted < -1e3 * least, np.inf, np.abs(deviance)))

    @np.errstate(all="ignore")
    def gain(self, sample: Sample, loss: Array) -> Array:
        return (self.loss(sample, sample.each(sample.means(sample.y))) - loss) / (2 * sample.sizes)

    def _least_size(self, sample: Sample) -> Array:
        mean = sample.means(sample.y)
        return 1e-6 * (mean + (mean == 0))


EVEN = Noise()
AnyNoise = Noise | Counts  # What a log may hold.


@np.errstate(all="ignore")
def gain_over(loss: Array, reference: Array, sample: Sample) -> Array:
    """-ln(loss/reference)/2. A flat group has nothing to explain: it scores 0 at best."""
    unexplained = np.maximum(np.maximum(loss, ROUNDING * sample.scale) / reference, EXACT)
    return -0.5 * np.log(np.where(sample.is_flat, 1 + loss / sample.scale, unexplained)) + 0.0


@lru_cache(maxsize=4)
def _loss_of_constant(tails: float, sample: Sample) -> Array:
    noise, level = Noise(tails=tails), sample.medians(sample.y)
    for _ in range(200):
        before, level = level, sample.means(sample.y, noise.weights(sample, sample.each(level)))
        if ((level - before) ** 2 * sample.sums(sample.weights) <= 1e-8 * sample.total).all():
            break
    return noise.loss(sample, sample.each(level))


@lru_cache(maxsize=4)
def _local_medians(sample: Sample) -> Array:
    """The median target of each row and its four nearest neighbours. Small groups keep theirs."""
    from scipy.spatial import KDTree

    centred = sample.X - sample.each((sample.sums(sample.X).T / sample.sizes).T)
    places = centred / sample.each(np.sqrt(sample.sums(centred**2)).clip(1e-300))
    places = np.column_stack([places, sample.each(100.0 * np.arange(len(sample)))])  # Keeps groups apart.
    if not sample.X.shape[1] or sample.sizes.max() < 8:
        return sample.y
    medians = np.median(sample.y[KDTree(places).query(places, k=5)[1]], axis=1)
    return np.where(sample.each(sample.sizes) < 8, sample.y, medians)
