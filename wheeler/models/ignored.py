"""A gain or an offset that a loss cannot see, as a correlation cannot."""

import msgspec
import numpy as np

from wheeler.forms import Array
from wheeler.models.sample import Sample


class Ignored(msgspec.Struct, frozen=True):
    """What may be done to a group's predictions with no change in its loss."""

    gain: bool = False  # Multiplying them by a positive number.
    sign: bool = False  # Negating them.
    offset: bool = False  # Adding a number.

    def __bool__(self) -> bool:
        return self.gain or self.offset

    def __str__(self) -> str:
        return " and ".join(["gain"] * self.gain + ["offset"] * self.offset)

    def columns(self, predicted: Array) -> list[Array]:
        """The directions in which predictions may move unseen, at right angles. The gain's is first."""
        shape = predicted - predicted.mean() if self.offset else predicted
        return [shape] * self.gain + [np.ones(len(predicted))] * self.offset

    @np.errstate(all="ignore")
    def matching(self, predicted: Array, sample: Sample) -> tuple[Array, Array]:
        """The gain and offset that bring each group's predictions nearest to its target."""
        weights, gain = sample.weights, np.ones(len(sample))
        centre, level = (sample.means(each, weights) * self.offset for each in (predicted, sample.y))
        if self.gain:
            shape = predicted - sample.each(centre)
            gain = sample.sums(weights * shape * sample.y) / sample.sums(weights * shape**2)
            gain = np.where(np.isfinite(gain), gain, 0.0)
        return gain, level - gain * centre


NOTHING = Ignored()
