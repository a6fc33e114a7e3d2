"""Confidence intervals by profile likelihood: the values of a quantity at which a refit is not much worse.

With even noise they are those of R's `confint`, and of Prism. docs/intervals.md has the other cases.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from wheeler.fitting.effort import Effort
from wheeler.forms import Array
from wheeler.inference.derived import Quantity
from wheeler.inference.nesting import Family
from wheeler.inference.springs import Refit, Springs
from wheeler.inference.uncertainty import Uncertainty
from wheeler.inference.walk import Probe, ends
from wheeler.models.model import Role
from wheeler.models.sample import Indices

STIFFNESS = 1e3  # A spring gives way by about 1/STIFFNESS of its slack. A stiffer one slows the descent.
_FEW_GROUPS = 6  # Up to so many groups with shared constants, each one's profile refits them all.
_ROWS_AT_ONCE = 200_000


@np.errstate(all="ignore")
def intervals(quantity: Quantity, level: float, effort: Effort) -> Array:
    """Each group's interval, as (groups, 2). An open end is infinite, and NaN is for no estimate."""
    curves, values = quantity.curves, quantity.values
    if curves.fitted.population:
        return quantity.wald_interval(values, quantity.errors, curves.uncertainty.freedom, level)
    fitted = np.flatnonzero(~curves.fitted.failed)
    variance, freedom = _noise(quantity)
    quantile = stdtrit(freedom, (1 + level) / 2)
    threshold, reach = quantile**2 * variance * inflation(quantity), quantile * quantity.errors
    # With no noise the interval is a point, and with no rows to tell the noise by, it is open.
    is_exact = (reach <= 1e-11 * np.abs(values)) | (threshold == 0) & np.isfinite(reach)
    found = values[:, None] + np.where(is_exact, reach, np.inf)[:, None] * [-1, 1]
    chosen = np.flatnonzero(np.isfinite(values) & (threshold > 0) & ~is_exact)
    springs, theta = Springs(quantity, effort), curves.fitted.theta

    def follow(groups: Indices, refit: Callable[..., tuple[Array, Array, Array]], start: Array) -> Array:
        both = np.tile(groups, 2)

        def probe(some: Indices, theta: Array, target: Array, slack: Array) -> tuple[Array, Array, Array]:
            limit = threshold[both[some]]
            theta, reached, rise = refit(both[some], theta, target, STIFFNESS * limit / slack**2)
            return theta, reached, np.sqrt(rise.clip(0) / limit)

        return both_ends(probe, start, values[groups], reach[groups])

    def apart(groups: Indices, theta: Array, target: Array, stiffness: Array) -> tuple[Array, Array, Array]:
        theta, rise = springs.apart(groups, theta, target, stiffness)
        return theta, quantity.at(theta, groups), rise

    def jointly(groups: Indices, theta: Array, target: Array, stiffness: Array) -> tuple[Array, Array, Array]:
        refits: list[Refit] = [
            springs.jointly(fitted, start, np.full(len(fitted), aim), (fitted == group) * force)
            for group, start, aim, force in zip(groups, theta, target, stiffness, strict=True)
        ]
        theta, rise = map(np.array, zip(*refits, strict=True))
        own = theta[np.arange(len(groups)), fitted.searchsorted(groups)]
        return theta, quantity.at(own, groups), rise.sum(axis=1)

    is_joint = curves.model.having(Role.SHARED).any() and curves.basis is None
    if len(chosen) and is_joint and (quantity.is_common or len(fitted) <= _FEW_GROUPS):
        followed = chosen[:1] if quantity.is_common else chosen
        found[chosen] = follow(followed, jointly, np.tile(theta[fitted], (len(followed), 1, 1)))
    else:
        batches = curves.sample.sizes[chosen].cumsum() // _ROWS_AT_ONCE
        for groups in (chosen[batches == batch] for batch in np.unique(batches)):
            found[groups] = follow(groups, apart, theta[groups])
    return found


def _noise(quantity: Quantity) -> tuple[Array, Array]:
    """By group: the variance of a row of unit weight, and its degrees of freedom."""
    curves, uncertainty = quantity.curves, quantity.curves.uncertainty
    model, variance, freedom = curves.model, uncertainty.variance, uncertainty.freedom
    if model.noise.levels:
        if quantity.is_common and not model.noise.is_known:  # It rests on every group's level.
            freedom = np.full(len(freedom), uncertainty.spare[~curves.fitted.failed].sum())
        return variance, freedom
    if not model.having(Role.SHARED).any() and (uncertainty.undetermined & model.having(Role.OWN)).any():
        # A constant that has run off to a limit seems to cost no degree of freedom, but it does.
        spare = np.minimum(freedom, curves.sample.sizes - Family(model, curves).size[0])
        return variance * freedom / np.where(spare > 0, spare, np.nan), spare
    return variance, freedom


def both_ends(probe: Probe, theta: Array, centre: Array, reach: Array) -> Array:
    """Each profile's two ends. The probe is asked for all the lower ends first, and then all the upper."""
    count, sides = len(centre), np.repeat([-1.0, 1.0], len(centre))
    found, last = ends(probe, np.concatenate([theta, theta]), np.tile(centre, 2), np.tile(reach, 2), sides)
    lower, upper = found[:count], found[count:]
    # A constant may pass through infinity, as b does in a*x/(b + x) where the curve is nearly straight. If
    # the fit has come out on the negative side, its upper end would wrongly rule out every positive value.
    if len(some := np.flatnonzero((centre < 0) & np.isinf(lower) & np.isfinite(upper))):
        has_run = np.abs(last[some]) > 3 * np.abs(theta[some])
        beyond = np.where(has_run, -last[some], last[some])
        far = np.abs(centre[some]) * np.abs(beyond / theta[some]).reshape(len(some), -1).max(axis=1)
        refitted, reached, height = probe(some, beyond, far, far)
        stays = (np.sign(refitted) == np.sign(beyond)) & (has_run | (np.abs(refitted / beyond - 1) < 0.5))
        upper[some[(height < 1) & (reached > 0) & stays.reshape(len(some), -1).all(axis=1)]] = np.inf
    return np.column_stack([lower, upper])


def inflation(quantity: Quantity) -> Array:
    """By group: how many times correlated noise widens the variance (Chandler and Bate, 2007)."""
    curves = quantity.curves
    if not (drift := curves.model.noise.drift):
        return np.ones(len(quantity.values))
    plain = quantity.errors_under(Uncertainty.of(curves.model, curves.information._replace(meat=None)))
    slowest = 1 + 2 * drift.share * drift.correlation / (1 - drift.correlation)  # That of a long mean.
    return np.nan_to_num((quantity.errors / plain) ** 2, nan=slowest)
