"""Does a quantity differ between groups? The fit is tested against one that holds it equal in them all."""

from dataclasses import replace

import msgspec
import numpy as np
from scipy.special import chdtrc, fdtrc, stdtrit

from wheeler.fitting.effort import Effort
from wheeler.forms import Array
from wheeler.inference.derived import Quantity
from wheeler.inference.levels import learn_levels
from wheeler.inference.profile import STIFFNESS, both_ends, inflation
from wheeler.inference.springs import Springs
from wheeler.models.model import Role
from wheeler.models.noise import CERTAIN
from wheeler.models.sample import ROUNDING, Indices
from wheeler.runs.quantities import Difference, finite
from wheeler.runs.submission import Submission

_TIGHTENING = 1e-2, 1e1, 1e3, 1e5  # The springs' stiffness in turn, per variance of the surest group.


@np.errstate(all="ignore")
def difference(quantity: Quantity, level: float, effort: Effort, *, one_level: bool) -> Difference:
    """The F test of the extra sum of squares. Without `one_level`, the groups' noise levels may differ."""
    quantity = quantity if one_level else _under_learnt_levels(quantity)
    groups, springs = np.flatnonzero(np.isfinite(quantity.values)), Springs(quantity, effort)
    variance, freedom, correction = _noise(quantity, groups)
    extra, is_known = len(groups) - 1, quantity.curves.model.noise.is_known
    if not freedom > 0:
        return Difference(p=None, statistic=None, df=(extra, 0), groups=len(groups))

    values, errors = quantity.values[groups], quantity.errors[groups]
    surest = np.nanmin(np.append(errors, np.ptp(values) or 1.0)).clip(1e-6 * np.ptp(values) + 1e-100)
    theta = quantity.curves.fitted.theta[groups]
    for stiffness in _TIGHTENING:
        ones = np.ones(len(groups))
        theta, rises = springs.tied(groups, theta, ones, ones * stiffness * variance / surest**2)
    # Bounds may leave the groups no value in common.
    is_tied = np.ptp(quantity.at(theta, groups)) < max(surest, 0.01 * np.ptp(values))
    statistic = rises.sum().clip(0) / variance / extra / correction if is_tied else np.nan
    found = Difference(
        p=finite(fdtrc(extra, freedom, statistic)),
        statistic=finite(statistic * (extra if is_known else 1)),
        df=(extra, None if is_known else float(freedom)),
        groups=len(groups),
    )
    if len(groups) > 2 or not values[0]:
        return found

    ratio, (low, high) = _ratio(springs, groups, stdtrit(freedom, (1 + level) / 2), variance)
    first, second = (quantity.curves.fitted.labels[index] for index in groups)
    return msgspec.structs.replace(
        found, ratio=ratio, ratio_of=(second, first), interval=(finite(low), finite(high))
    )


def _ratio(springs: Springs, groups: Indices, quantile: float, variance: float) -> tuple[float, Array]:
    """The second group's value over the first's, and its interval by profile likelihood."""
    quantity, threshold = springs.quantity, quantile**2 * variance
    values, errors = quantity.values[groups], quantity.errors[groups]
    ratio, best = values[1] / values[0], quantity.curves.fitted.theta[groups]

    def probe(_: Indices, starts: Array, targets: Array, slacks: Array) -> tuple[Array, Array, Array]:
        found = []
        for start, target, slack in zip(starts, targets, slacks, strict=True):
            stiffness = STIFFNESS * threshold / (slack * quantity.at(start, groups)[0]) ** 2
            theta, rises = springs.tied(
                groups, start, np.array([1, target]), stiffness * np.array([1 + target**2, 2])
            )
            below, above = quantity.at(theta, groups)
            found.append((theta, above / below, np.sqrt(rises.sum().clip(0) / threshold)))
        theta, reached, heights = map(np.array, zip(*found, strict=True))
        return theta, reached, heights

    reach = quantile * np.hypot(errors[1], ratio * errors[0]) / abs(values[0])
    return float(ratio), both_ends(probe, best[None], np.array([ratio]), np.array([reach]))[0]


def spread_test(drawn: Submission, shared: Submission) -> Difference:
    """Whether a population's constant varies, from fits with it drawn and with it shared.

    A variance cannot be negative, so the likelihood ratio is an even mixture of two χ² (Stram and Lee, 1994).
    """
    extra = round(drawn.overall["parameters"] - shared.overall.get("parameters", 0))
    gain = drawn.overall["log_likelihood"] - shared.overall.get("log_likelihood", np.nan)
    statistic = np.clip(2 * gain, 0, None) if (drawn.failed == shared.failed).all() else np.nan
    p = (chdtrc(extra, statistic) + (chdtrc(extra - 1, statistic) if extra > 1 else statistic == 0)) / 2
    return Difference(
        p=finite(p), statistic=finite(statistic), df=(extra, None), groups=int((~drawn.failed).sum())
    )


def _under_learnt_levels(quantity: Quantity) -> Quantity:
    """The quantity with each group's noise level learnt, since holding it equal makes the fit joint."""
    curves, noise = quantity.curves, quantity.curves.model.noise
    if noise.levels or curves.model.having(Role.SHARED).any():  # It has been settled already.
        return quantity
    levels = learn_levels(curves.scatter.squares, curves.scatter.spare, curves.sample)
    return replace(
        quantity, curves=replace(curves, fitted=replace(curves.fitted, noise=noise.but(levels=levels)))
    )


def _noise(quantity: Quantity, groups: Indices) -> tuple[float, float, float]:
    """The variance that a rise is measured in, its degrees of freedom, and a divisor for the statistic."""
    curves, count = quantity.curves, len(groups)
    uncertainty, noise, widening = curves.uncertainty, curves.model.noise, inflation(quantity)[groups].mean()
    if noise.is_known:
        return widening, CERTAIN, 1.0
    if noise.levels:  # Welch's (1951) correction, since each group's weight is itself estimated.
        weights = np.nan_to_num(quantity.errors[groups] ** -2.0) + 1e-300
        doubt = np.sum((1 - weights / weights.sum()) ** 2 / uncertainty.freedom[groups])
        return widening, (count**2 - 1) / (3 * doubt), 1 + 2 * (count - 2) * doubt / (count**2 - 1)
    freedom = uncertainty.spare[groups].sum()
    pooled = np.nansum((uncertainty.variance * uncertainty.spare)[groups]) / freedom
    least = ROUNDING * curves.sample.scale[groups].sum() / freedom
    return max(pooled, least) * widening, freedom.round(6), 1.0
