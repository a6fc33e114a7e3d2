"""Searches that need neither a gradient nor a good start, nor bounds to search between."""

import numpy as np

from wheeler.fitting.context import Context
from wheeler.fitting.losses import Loss
from wheeler.forms import Array

_DECADES = 6  # Constants are drawn from 1e-6 to 1e6.
_MOST_GENERATIONS = 400
_POPULATIONS = 3


def scatter(loss_fn: Loss, ctx: Context, count: int) -> tuple[Array, Array]:
    """Points about the start and of every size, with their losses, best first.

    A plateau gives no hint of which way to go, so more are drawn for as long as all are equally good.
    """
    points = np.array([ctx.start, ctx.given, *ctx.lent]).clip(ctx.low, ctx.high)
    losses = ctx.losses(loss_fn, points)
    for _ in range(8):
        drawn = _draw(ctx, count).clip(ctx.low, ctx.high)
        points, losses = np.vstack([points, drawn]), np.append(losses, ctx.losses(loss_fn, drawn))
        if (losses == losses.min()).mean() < 0.25:
            break
    order = np.argsort(losses, kind="stable")
    return points[order], losses[order]


def _draw(ctx: Context, count: int) -> Array:
    rng, shape = ctx.rng, (count, len(ctx.start))
    steps = ctx.steps_at(ctx.start)
    reach = 10 ** rng.uniform(-1.5, 1, (count, 1))
    near = ctx.start + reach * rng.normal(size=(count, steps.shape[1])) @ steps.T
    decades = rng.uniform(0, _DECADES, (count, 1)) * rng.uniform(-1, 1, shape)
    far = np.where(rng.random(shape) < 0.7, 1, -1) * 10**decades
    boxed = np.isfinite(ctx.low) & np.isfinite(ctx.high)
    far[:, boxed] = rng.uniform(ctx.low[boxed], ctx.high[boxed], (count, boxed.sum()))
    return np.where(rng.random((count, 1)) < (0.25 if ctx.axes is None else 0.75), near, far)


def differential_evolution(loss_fn: Loss, ctx: Context) -> Array:
    """Each member moves towards one of the best, and by the difference of two others.

    SciPy's version needs bounds, and stops when all members are equally good, as they are on a plateau.
    With no start to trust, a population may settle in the wrong valley, so several are evolved.
    """
    populations = 1 if ctx.axes is not None or ctx.hurried else _POPULATIONS
    return min((_evolve(loss_fn, ctx) for _ in range(populations)), key=loss_fn)


def _evolve(loss_fn: Loss, ctx: Context) -> Array:
    rng, size = ctx.rng, len(ctx.start)
    count = 8 + 5 * size
    # A search ends after so many generations that each gain less than such a share.
    patience, progress, draws = (10, 1e-2, 3 * count) if ctx.hurried else (25, 1e-9, 6 * count)
    points, losses = (part[:count] for part in scatter(loss_fn, ctx, draws))
    first = points[0].copy()
    record, idle = losses[0], 0
    for _ in range(_MOST_GENERATIONS):
        leaders = points[np.argsort(losses, kind="stable")[rng.integers(count // 4, size=count)]]
        difference = points[rng.permutation(count)] - points[rng.permutation(count)]
        moved = points + rng.uniform(0.4, 1.0, (count, 1)) * (leaders - points + difference)
        trials = np.where(rng.random(points.shape) < 0.95, moved, points).clip(ctx.low, ctx.high)
        tried = ctx.losses(loss_fn, trials)
        kept = tried <= losses  # Ties are taken, so that members drift across plateaus.
        points[kept], losses[kept] = trials[kept], tried[kept]
        least = losses.min()
        record, idle = (least, 0) if least + progress * abs(least) < record else (record, idle + 1)
        if idle >= patience or (idle >= 5 and losses.max() == least):
            break
    # Drifting gains nothing in the end, and can carry a constant far from anything sensible.
    return min(first, points[losses.argmin()], key=loss_fn)
