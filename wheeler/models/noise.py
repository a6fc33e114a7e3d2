"""How measurements scatter about the true curve. `scatter.py` applies this to the residuals of a fit."""

from typing import Annotated

import msgspec
from msgspec import Meta

Share = Annotated[float, Meta(ge=0, le=1)]
Size = Annotated[float, Meta(ge=0)]

CERTAIN = 1e9  # Degrees of freedom that leave no doubt.


class Levels(msgspec.Struct, frozen=True):
    """An inverse chi-squared prior for each group's noise level."""

    typical: Size  # The variance, for a group whose signal is of size 1.
    slope: float  # It goes as this power of the group's root mean square.
    freedom: Size  # The prior counts as much as so many spare rows do.


KNOWN = Levels(1.0, 0.0, CERTAIN)


class Drift(msgspec.Struct, frozen=True):
    """Part of the noise carries over from each row to the next: AR(1) noise, beside independent noise."""

    along: str  # The column that orders the rows.
    correlation: Annotated[float, Meta(ge=0, lt=1)]  # Of that part, between neighbours.
    share: Share  # Of the variance.


class Series(msgspec.Struct, frozen=True):
    """One of several measured columns. `series.py` puts these to use."""

    size: Annotated[float, Meta(gt=0)]  # Its root mean square.
    spread: Annotated[float, Meta(gt=0)]  # Its noise as a share of that, in proportion to the others'.


class Noise(msgspec.Struct, frozen=True, kw_only=True):
    """A row's variance is its group's level * sigma**2 * (|prediction|**power + floor**power).

    Weights, errors, bands and likelihoods all follow from this. The log keeps it with every fit.
    """

    power: Annotated[float, Meta(ge=0, le=2)] = 0.0  # 0 for even noise, 1 for counts, 2 for relative errors.
    floor: Size = 0.0
    floor_is_relative: bool = False  # To each group's root mean square. If not, it is in the target's units.
    tails: Annotated[float, Meta(ge=1)] | None = None  # Student's degrees of freedom. None: Gaussian.
    drift: Drift | None = None  # It changes errors and not weights, so that a curve stays on its points.
    levels: Levels | None = None  # None: each group's own, or one for all in a joint fit.
    counts: bool = False  # The likelihood is Poisson's.
    series: tuple[Series, ...] = ()  # All else is then of measurements over their series' size.

    @property
    def is_known(self) -> bool:
        """Whether the level is given, and is not estimated from the residuals."""
        return self.levels == KNOWN

    @property
    def is_even(self) -> bool:
        """Whether the weights are known before the fit, so that it is plain least squares."""
        return not (self.power or self.tails or (self.levels and not self.is_known))

    def but(self, **changes: object) -> "Noise":
        return msgspec.structs.replace(self, **changes)


EVEN = Noise()
ROBUST = Noise(tails=3.0)  # A quarter of the rows must be wild before it gives way.
RELATIVE = Noise(power=2.0)
POISSON = Noise(power=1.0, levels=KNOWN, counts=True)
