"""Confidence intervals by profile likelihood: the values of a quantity at which a refit is not much worse.

With even noise they are those of R's `confint`, and of Prism. docs/intervals.md has the other cases.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from wheeler.fitting.effort import Effort
from wheeler.forms import Array
from wheeler.inference.derived import Quantity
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
    """(groups, 2). An open end is infinite, and both are NaN where there is no estimate."""
    curves, values = quantity.curves, quantity.values
    if curves.fitted.population:
        return quantity.wald_interval(values, quantity.errors, curves.uncertainty.freedom, level)
    uncertainty, fitted = curves.uncertainty, np.flatnonzero(~curves.fitted.failed)
    freedom = uncertainty.freedom
    if quantity.is_common and curves.model.noise.levels and not curves.model.noise.is_known:
        freedom = np.full(len(values), uncertainty.spare[fitted].sum())  # It rests on every group's level.
    quantile = stdtrit(freedom, (1 + level) / 2)
    threshold, reach = quantile**2 * uncertainty.variance * inflation(quantity), quantile * quantity.errors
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


def both_ends(probe: Probe, theta: Array, centre: Array, reach: Array) -> Array:
    """(profiles, 2). The probe is asked for all lower ends as its first half, and the upper as its second."""
    twice = (np.concatenate([each, each]) for each in (theta, centre, reach))
    return ends(probe, *twice, side=np.repeat([-1.0, 1.0], len(centre))).reshape(2, -1).T  # type: ignore[misc]


def inflation(quantity: Quantity) -> Array:
    """By group: how many times correlated noise widens the variance (Chandler and Bate, 2007)."""
    curves = quantity.curves
    if not (drift := curves.model.noise.drift):
        return np.ones(len(quantity.values))
    plain = quantity.errors_under(Uncertainty.of(curves.model, curves.information._replace(meat=None)))
    slowest = 1 + 2 * drift.share * drift.correlation / (1 - drift.correlation)  # That of a long mean.
    return np.nan_to_num((quantity.errors / plain) ** 2, nan=slowest)
