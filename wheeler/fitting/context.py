"""What an optimizer is told about the fit that it is asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wheeler.data import Group
from wheeler.fitting.losses import Loss, RowLosses
from wheeler.forms import Array


@dataclass(frozen=True, kw_only=True)
class Context:
    """The `ctx` of `optimize(loss_fn, ctx)`. The loss clips theta to the bounds, and is never NaN.

    It is infinite where a requirement is broken.
    """

    group: Group
    form: Any  # form(group, theta) gives predictions.
    rng: np.random.Generator
    start: Array  # The best guess at hand.
    given: Array  # The starting values that were asked for, with ones for the rest.
    low: Array
    high: Array
    axes: Array | None = None  # Columns: steps of like effect on the fit. None if the start is a mere guess.
    copies: Callable[[int], RowLosses] | None = None  # Gives the loss so many times over, to call at once.
    of_many: Callable[[Array], Array] | None = None  # Gives the losses of a stack of thetas, more quickly.
    lent: Sequence[Array] = ()  # What other groups found, if this one's first fit is in doubt.
    residuals: Callable[[Array], Array] | None = None  # If the loss is the sum of their squares.
    weights: Array | None = None  # Those that multiply the squared residuals, if any.
    piecewise_constant: bool = False  # As declared. Probing may find it so all the same.
    hurried: bool = False  # In a search, where a rough fit of many forms beats a fine one of few.
    notes: list[str] = field(default_factory=list)  # For the user.

    def losses(self, loss_fn: Loss, points: Array) -> Array:
        return self.of_many(points) if self.of_many else np.array([loss_fn(point) for point in points])

    def steps_at(self, theta: Array) -> Array:
        """Axes for a search about theta."""
        if self.axes is not None and theta is self.start:
            return self.axes
        return np.diag(np.where(theta == 0, 1.0, np.abs(theta)))[:, self.low < self.high]


Optimizer = Callable[[Loss, Context], ArrayLike]
