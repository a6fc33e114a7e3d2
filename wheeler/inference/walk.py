"""Following many profiles outwards at once, each to where it crosses its threshold.

A profile's *height* is the root of its rise in deviance over the threshold. It is 0 at the estimate and 1 at
the interval's end, and it is a straight line if the model is linear, so the secant method needs few steps.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wheeler.forms import Array
from wheeler.models.sample import Indices, Mask

# Refits some profiles from these constants, with springs towards the targets that are slack by about so much.
# Returns the new constants, the values reached and the heights there.
Probe = Callable[[Indices, Array, Array, Array], tuple[Array, Array, Array]]

_MOST_STEPS = 60
_NEAR = 3e-3  # A height so near to 1 needs only one more step of the secant, with no refit.
_GROWTH = 10.0  # The most by which one step multiplies the distance gone, or divides the value.
_FAR = 1e6  # A profile that is still low at so many times the estimate is open.
_FLAT = 1e-3  # So is one whose height has stopped rising, to this share.
_STALLS = 4  # So is one that cannot be moved in so many tries: it has met a bound, or the edge of the form.


@np.errstate(all="ignore")
def ends(probe: Probe, theta: Array, centre: Array, reach: Array, side: Array) -> tuple[Array, Array]:
    """Each profile's end on its side, -1 or 1, and its last fit inside. An end that is open is infinite.

    `reach` is where the linearised error puts the end, or NaN. `theta` has an entry for each profile.
    """
    reach = np.where(reach > 0, reach, np.abs(centre) / 2 + (centre == 0))
    walks, theta = _Walks.beginning(side * centre, reach), theta.copy()
    found, going = np.full(len(centre), np.inf), np.arange(len(centre))
    for count in range(_MOST_STEPS):
        if not len(going):
            break
        target, signs = walks.target(bisect=count > 4 and count % 2 == 0), side[going]
        moved, value, height = probe(going, theta[going], signs * target, walks.slack(target))
        is_inside = walks.record(target, signs * value, height)
        theta[going[is_inside]] = moved[is_inside]
        found[going] = end = walks.end()
        walks, going = walks[np.isnan(end)], going[np.isnan(end)]
    found[going] = np.nan_to_num(walks.outer, nan=np.inf)
    return side * found, theta


@dataclass
class _Walks:
    """Profiles on their way. Values are signed so that all walk upwards."""

    centre: Array
    reach: Array
    inner: Array  # The furthest value that is known to be inside the interval.
    inner_height: Array
    outer: Array  # The nearest that is known to be outside, or NaN.
    value: Array  # The last one reached.
    height: Array
    slope: Array  # Of the height, between the last two values.
    step: Array  # The next, while there is no outer value.
    is_levelling: Mask  # Whether the last step added little to the height.
    mark: Array  # The inner value at which the height last changed.
    mark_height: Array
    stalls: Array  # Steps in a row that got nowhere.
    insides: Array  # Steps in a row that fell inside.

    @classmethod
    def beginning(cls, centre: Array, reach: Array) -> "_Walks":
        zero = np.zeros(len(centre))
        no, outer = zero > 0, zero * np.nan
        return cls(
            centre, reach, centre, zero, outer, centre, zero, zero, reach, no, centre, zero, zero, zero
        )

    def __getitem__(self, chosen: Mask) -> "_Walks":
        return _Walks(*(values[chosen] for values in vars(self).values()))

    def target(self, bisect: bool) -> Array:
        """The next value to try: a step outwards, or once the end is bracketed, by secant or bisection."""
        inner, outer = self.inner, self.outer
        # A scale's profile may rise in any decade, so zero is crossed only once it has levelled off.
        may_cross = self.is_levelling | (inner >= -1e-12 * np.abs(self.centre))
        onwards = np.where(may_cross, inner + self.step, np.minimum(inner + self.step, inner / _GROWTH))
        secant = self.value + (1 - self.height) / self.slope
        middle = np.where(inner * outer > 0, np.sign(inner) * np.sqrt(inner * outer), (inner + outer) / 2)
        between = np.where((inner < secant) & (secant < outer) & (not bisect), secant, middle)
        return np.where(np.isnan(outer), onwards, between)

    def slack(self, target: Array) -> Array:
        """How far the spring may give. It is stiffer after a stall, to pull the fit over a cliff."""
        return np.maximum(target - self.inner, self._scale(target) / 10) / _GROWTH**self.stalls

    def record(self, target: Array, value: Array, height: Array) -> Mask:
        """Take in one refit of each. Returns where it gave a new inner value."""
        is_inside, is_outside = (height < 1) & (value > self.inner), height >= 1
        is_seen, tried = is_inside | is_outside, target - self.inner
        has_moved = is_outside | (value - self.inner > tried / 10) | (height > self.inner_height + 0.01)
        self.stalls = np.where(is_seen & has_moved, 0, self.stalls + 1)
        self.is_levelling = np.where(
            is_seen, (height > 1e-4) & (height < 1.2 * self.height), self.is_levelling
        )
        has_changed = is_inside & ~(np.abs(height - self.mark_height) < _FLAT * height)
        self.mark, self.mark_height = np.where(has_changed, [value, height], [self.mark, self.mark_height])
        self.slope = np.where(is_seen, (height - self.height) / (value - self.value), self.slope)
        self.value, self.height = np.where(is_seen, [value, height], [self.value, self.height])
        self.inner, self.inner_height = np.where(is_inside, [value, height], [self.inner, self.inner_height])
        self.outer = np.where(is_outside, np.where(value > self.inner, value, target), self.outer)

        longest = np.maximum((_GROWTH - 1) * (self.inner - self.centre), self.reach)
        wanted = np.where(self.slope > 0, (1 - self.inner_height) / self.slope, np.inf)
        self.step = np.where(self.stalls > 0, tried / 2, np.minimum(wanted, longest))
        # A refit from far away may have missed its minimum, so an outer value that lingers is tried anew.
        self.insides = np.where(is_inside & has_moved & ~np.isnan(self.outer), self.insides + 1, 0)
        is_stale = (self.insides > 3) | (self.outer <= self.inner)
        self.step = np.where(is_stale & (self.outer > self.inner), self.outer - self.inner, self.step)
        self.outer = np.where(is_stale, np.nan, self.outer)
        return is_inside

    def end(self) -> Array:
        """Each profile's end, or NaN for one that must go on."""
        correction = np.nan_to_num((1 - self.height) / self.slope)
        is_there = (np.abs(self.height - 1) < _NEAR) & (np.abs(correction) < 0.02 * self._scale(self.value))
        is_bracketed, is_stuck = ~np.isnan(self.outer), self.stalls >= _STALLS
        is_at_cliff = is_bracketed & (is_stuck | (self.outer - self.inner < 1e-4 * self._scale(self.outer)))
        is_flat = self.inner > _GROWTH / 2 * np.maximum(np.abs(self.mark), np.abs(self.centre))
        is_far = ~is_bracketed & (self.inner > _FAR * np.maximum(np.abs(self.centre), self.reach))
        is_at_zero = is_at_cliff & (np.abs(self.outer) < np.abs(self.centre) / _FAR)  # Rounding made it.
        cases = [is_there, is_flat | is_at_zero, is_at_cliff, is_stuck | is_far]
        return np.select(cases, [self.value + correction, np.inf, self.outer, np.inf], np.nan)

    def _scale(self, value: Array) -> Array:
        """What a change in the value is large or small beside: its distance from the estimate, or from 0."""
        return np.minimum(np.abs(value - self.centre), np.maximum(np.abs(value), np.abs(self.inner)))
