"""A few rows that carry the evidence of many, for screening forms on large and noisy groups.

The screen can afford some hundred rows, on which a term that is plain in ten thousand is lost in the noise.
So all rows are smoothed, by least squares on the best forms and on polynomials, and the screen gets points
of that smooth. Only the screen does: every form that passes it is fitted to the measurements.
"""

import heapq
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.polynomial.legendre import legvander

from wheeler import tuning
from wheeler.fitting.rough import rows_seen
from wheeler.forms import Array
from wheeler.forms.jacobian import jacobian_at
from wheeler.models.sample import Indices, Sample, evenly_spread
from wheeler.proposers.proposal import Parent
from wheeler.proposers.space import Space
from wheeler.proposers.workbench import finite

_HIGHEST_DEGREE = 32  # Higher ones swing between the outermost rows.
_NEIGHBOURS = 1000  # Pairs of rows, in which chance leaves a correlation of 0.03.


def can_be_denoised(space: Space) -> bool:
    if not (space.proxy and space.inputs):
        return False
    sizes = space.proxy.sizes[space.screened]
    return bool(np.median(sizes) >= tuning.DENOISED_FROM * rows_seen(sizes))


@np.errstate(all="ignore")
def denoised(space: Space, guides: Sequence[Parent]) -> Sample | None:
    """In place of the screen's groups. None if the smooth leaves more than noise.

    Args:
        guides: Good forms, of which the closest is first.
    """
    assert space.proxy
    count, parts = rows_seen(space.proxy.sizes[space.screened]), []
    for group in space.screened:
        rows = space.proxy.take(group[None])
        root_weight, places = np.sqrt(rows.weights), _places(rows.X)
        basis = _orthonormal(_regressors(rows, places, guides, group) * root_weight[:, None])
        smooth = finite(basis @ (basis.T @ (rows.y * root_weight)) / root_weight)
        if _agreement_of_neighbours(places, rows.y - smooth) > tuning.STILL_A_PATTERN:
            return None
        chosen, chance = _drawn(np.einsum("rc,rc->r", basis, basis), smooth, count)
        # With its share of the noise, so that a form gains no more by following the smooth's own errors.
        y = smooth[chosen] + tuning.NOISE_KEPT * np.sqrt(chance) * (rows.y - smooth)[chosen]
        parts.append((rows.X[chosen], y, rows.weights[chosen] / chance))
    X, y, precision = map(np.concatenate, zip(*parts, strict=True))
    return Sample(X, y, np.cumsum([0, *(len(part[1]) for part in parts)]), precision)


@np.errstate(all="ignore")
def is_mostly_misfit(space: Space, parent: Parent) -> bool:
    """Whether neighbouring rows mostly lie on one side of the form, in the first of the screen's groups."""
    rows, form = space.sample.take(space.screened[:1]), parent.form
    theta = [parent.values[name][space.screened[0]] for name in form.constants]
    return (
        _agreement_of_neighbours(_places(rows.X), rows.y - form.predict(rows.X, theta)) > tuning.MOSTLY_MISFIT
    )


def _places(X: Array) -> Array:
    """Ranks from -1 to 1, which are the same in any units and on any scale."""
    ordered = np.sort(X, axis=0)
    ranks = [
        column.searchsorted(values, "left") + column.searchsorted(values, "right")
        for column, values in zip(ordered.T, X.T, strict=True)
    ]
    return np.transpose(ranks) / len(X) - 1


def _regressors(rows: Sample, places: Array, guides: Sequence[Parent], group: int) -> Array:
    """Each guide with its derivatives; and polynomials, as factors on the first guide and as terms."""
    columns = []
    for form, values in ((guide.form, guide.values) for guide in guides):
        theta = np.tile([values[name][group] for name in form.constants], (len(rows.y), 1))
        columns += [form.predict(rows.X, theta), *jacobian_at(form, rows.X, theta).T]
    count = min(tuning.SMOOTHING_TERMS, len(rows.y) // tuning.ROWS_PER_TERM)
    degrees, curve = _degrees(places.shape[1], count), finite(columns[0])
    polynomials = np.ones((len(degrees), len(rows.y)))
    for place, own in zip(places.T, degrees.T, strict=True):
        polynomials[own > 0] *= legvander(place, own.max()).T[own[own > 0]]
    # Where the guide crosses zero, no factor can mend it.
    is_signed = min(np.mean(curve > 0), np.mean(curve < 0)) > 0.01
    size = np.hypot(curve, np.median(np.abs(curve))) if is_signed else np.abs(curve)
    factors = polynomials[: count // 3 * is_signed] * curve
    return finite(np.vstack([columns, factors, polynomials[: count - len(factors)] * size])).T


@cache
def _degrees(inputs: int, count: int) -> Indices:
    """Of the plainest products of polynomials. A high degree in one input goes before low ones in many."""
    waiting, found = [(0.0, (0,) * inputs)], dict[tuple[int, ...], None]()
    while waiting and len(found) < count:
        if (degrees := heapq.heappop(waiting)[1]) in found:
            continue
        found[degrees] = None
        for index in range(inputs):
            higher = (*degrees[:index], degrees[index] + 1, *degrees[index + 1 :])
            if higher[index] <= _HIGHEST_DEGREE:
                heapq.heappush(waiting, (sum(degree**0.75 for degree in higher), higher))
    return np.array(list(found))


def _orthonormal(columns: Array) -> Array:
    columns = finite(columns / np.abs(columns).max(axis=0))
    sizes, axes = np.linalg.eigh(columns.T @ columns)
    kept = sizes > 1e-12 * sizes[-1]
    return columns @ (axes[:, kept] / np.sqrt(sizes[kept]))


def _agreement_of_neighbours(places: Array, residuals: Array) -> float:
    """The correlation between the sign of a row's residual and that of the nearest row."""
    some, places = evenly_spread(len(places), _NEIGHBOURS), places.astype(np.float32)
    distances = (places**2).sum(axis=1) - 2 * places[some] @ places.T
    distances[np.arange(len(some)), some] = np.inf
    return float(np.mean(np.sign(residuals[some]) * np.sign(residuals[distances.argmin(axis=1)])))


def _drawn(leverage: Array, smooth: Array, count: int) -> tuple[Indices, Array]:
    """So many rows, and the chance that each had. The more a row tells, the likelier it is."""
    order = smooth.argsort(kind="stable")
    chance = (leverage + leverage.mean() + 1e-300)[order]
    for _ in range(8):  # What the certain rows cannot take goes to the rest.
        chance = np.minimum(chance * count / chance.sum(), 1)
    is_drawn = np.diff(np.floor(chance.cumsum() + 0.5), prepend=0) > 0
    return order[is_drawn], chance[is_drawn]
