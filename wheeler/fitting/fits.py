"""The result of fitting one model to every group."""

from dataclasses import dataclass

import numpy as np

from wheeler.forms import Array
from wheeler.models.sample import Indices, Mask


@dataclass(frozen=True)
class Fits:
    """Each field has an entry for each group, and constants are in the form's order.

    Index it with a slice or an array to read or replace some groups' entries.
    """

    theta: Array
    loss: Array  # The weighted sum of squares, or whatever else was minimised. Infinite if nothing fits.
    gram: Array  # A'WA, where A is the Jacobian with the residuals as one more column. NaN for other losses.
    observations: Indices  # How many residuals there were.
    kurtosis: Array  # Of the weighted residuals.
    converged: Mask
    pole: Mask  # The curve passes through infinity between two rows.
    unfinished: Mask  # The residuals show a far worse fit than the noise or the other groups allow.
    pressed: Indices  # Which of the model's requirements holds the fit on its boundary, or -1.
    overflowed: Mask  # The fit failed only because a constant is too large or small for a float.
    units: Array  # `gram` is for theta/units. They are 1, but for constants whose squares are no floats.

    @classmethod
    def of(cls, theta: Array, loss: Array, observations: Indices, gram: Array | None = None) -> "Fits":
        """Fits of which no more than this is known."""
        count, size = theta.shape
        gram = np.full((count, size + 1, size + 1), np.nan) if gram is None else gram
        return cls(
            theta=theta,
            loss=loss,
            gram=gram,
            observations=observations,
            kurtosis=np.full(count, np.nan),
            converged=np.ones(count, bool),
            pole=np.zeros(count, bool),
            unfinished=np.zeros(count, bool),
            pressed=np.full(count, -1),
            overflowed=np.zeros(count, bool),
            units=np.ones((count, size)),
        )

    @classmethod
    def none(cls, count: int, size: int) -> "Fits":
        return cls.of(np.full((count, size), np.nan), np.full(count, np.inf), np.zeros(count, np.int64))

    @classmethod
    def joined(cls, parts: "list[Fits]") -> "Fits":
        return cls(*map(np.concatenate, zip(*[vars(part).values() for part in parts], strict=True)))

    def __getitem__(self, groups: slice | np.ndarray) -> "Fits":
        return Fits(*[values[groups] for values in vars(self).values()])

    def __setitem__(self, groups: slice | np.ndarray, fits: "Fits") -> None:
        for values, new in zip(vars(self).values(), vars(fits).values(), strict=True):
            values[groups] = new

    @property
    def found(self) -> Mask:
        return np.isfinite(self.loss)

    @property
    def squares(self) -> Array:
        """The weighted sum of squared residuals. NaN where the loss was another, or nothing fits."""
        return np.where(self.found, self.gram[:, -1, -1], np.nan)
