"""Optimizers for any loss. Each is an `optimize(loss_fn, ctx)`, as a user's would be."""

from typing import Any

import numpy as np
import scipy  # It loads scipy.optimize, which is slow, only on first use.

from wheeler.errors import InputError, suggestion
from wheeler.fitting.adam import adam
from wheeler.fitting.context import Context, Loss, Optimizer
from wheeler.fitting.differential_evolution import differential_evolution, scatter
from wheeler.forms import Array

RESTARTS = 6
NEVER_MOVED = (
    "The optimizer never moved from its start, so the constants are guesses and not a fit. "
    "A loss that is piecewise constant has no gradient to follow: try --optimizer auto."
)
NEEDS_SQUARES = "The lm optimizer minimises a sum of squares, and this loss is none. Use --optimizer auto."
_USES_EVOLUTION = "The loss is piecewise constant, so the optimizer is gradient-free: differential-evolution."
_USES_BFGS = "The loss is no sum of squares, so the optimizer is BFGS, with Nelder-Mead where it stalls."
_LEAST_SQUARES = {"x_scale": "jac", "gtol": 1e-14, "max_nfev": 60}


def auto(loss_fn: Loss, ctx: Context) -> Array:
    """Whichever method suits the loss."""
    if ctx.piecewise_constant or is_piecewise_constant(loss_fn, ctx):
        ctx.notes.append(_USES_EVOLUTION)
        return differential_evolution(loss_fn, ctx)
    if ctx.residuals:
        return levenberg_marquardt(loss_fn, ctx)
    ctx.notes.append(_USES_BFGS)
    if ctx.axes is not None and loss_fn(ctx.start) < np.inf:
        theta = _descend(loss_fn, ctx.start, ctx)
        if loss_fn(theta) <= scatter(loss_fn, ctx, 8 * len(theta))[1][0]:
            return theta  # Were a blind draw any better, least squares would have led to the wrong valley.
    starts = _promising(loss_fn, ctx)
    return min((_descend(loss_fn, start, ctx) for start in starts), key=loss_fn, default=ctx.start)


def levenberg_marquardt(loss_fn: Loss, ctx: Context) -> Array:
    """With finite differences, for the sums of squares that the compiled engine cannot take."""
    if (residuals := ctx.residuals) is None:
        raise InputError(NEEDS_SQUARES)
    free = ctx.low < ctx.high

    def solve(start: Array) -> Array:
        theta, unit = start.copy(), np.where(start == 0, 1.0, np.abs(start))[free]
        size = np.sqrt(loss_fn(start)) or 1.0  # The tolerances must not depend on units.

        def scaled(values: Array) -> Array:
            theta[free] = values * unit
            return np.nan_to_num(residuals(theta) / size, nan=1e30).clip(-1e30, 1e30)

        first, *bounds = np.array([start, ctx.low, ctx.high])[:, free] / unit
        found = scipy.optimize.least_squares(scaled, first, bounds=bounds, **_LEAST_SQUARES)
        theta[free] = found.x * unit
        return theta

    return min(map(solve, _promising(loss_fn, ctx)), key=loss_fn, default=ctx.start)


def bfgs(loss_fn: Loss, ctx: Context) -> Array:
    """SciPy's BFGS from ones, as in LLM-SR, and from six random starts."""
    starts = [ctx.given, *ctx.rng.normal(0, 2, (RESTARTS, len(ctx.given))).clip(ctx.low, ctx.high)]
    ends = [_minimize(loss_fn, start, "BFGS").x for start in starts]
    if np.array_equal(starts, ends):
        ctx.notes.append(NEVER_MOVED)
    return min(ends, key=loss_fn)


def nelder_mead(loss_fn: Loss, ctx: Context) -> Array:
    """A simplex may collapse short of a minimum, or beyond a bound, so a new one starts where it ended."""
    theta = ctx.start
    for _ in range(4):
        before, theta = loss_fn(theta), _simplex(loss_fn, theta, ctx.steps_at(theta) / 10, ctx)
        if (after := loss_fn(theta)) + 1e-6 * abs(after) >= before:
            break
    return theta


OPTIMIZERS: dict[str, Optimizer] = {
    "auto": auto,
    "lm": levenberg_marquardt,
    "bfgs": bfgs,
    "nelder-mead": nelder_mead,
    "differential-evolution": differential_evolution,
    "adam": adam,
}
ON_THE_ENGINE = ("auto", "lm")  # For least squares on a formula, these stand for the compiled engine.


def optimizer_name(name: str) -> str:
    """The key in OPTIMIZERS, however it was typed."""
    key = name.strip().lower().replace("_", "-")
    if key not in OPTIMIZERS:
        raise InputError(f"There is no optimizer {name!r}. {suggestion(name, OPTIMIZERS)}")
    return key


def is_piecewise_constant(loss_fn: Loss, ctx: Context) -> bool:
    """Whether a nudge changes nothing. It is tried away from the start, which may be a smooth minimum."""
    steps, unchanged = ctx.steps_at(ctx.start), 0
    for direction in ctx.rng.normal(size=(3, steps.shape[1])) @ steps.T:
        point = (ctx.start + 0.3 * direction).clip(ctx.low, ctx.high)
        inward = np.where((point == ctx.low) | (point == ctx.high), -direction, direction)
        unchanged += loss_fn(point) == loss_fn(point + 1e-7 * inward) < np.inf
    return unchanged >= 2


def is_smooth_minimum(loss_fn: Loss, ctx: Context) -> bool:
    """Whether an optimizer is right to stay at its start."""
    steps, loss = 1e-3 * ctx.steps_at(ctx.start).T, loss_fn(ctx.start)
    is_lowest = all(loss_fn(ctx.start + step) >= loss for step in (*steps, *-steps))
    return is_lowest and not is_piecewise_constant(loss_fn, ctx)


def _promising(loss_fn: Loss, ctx: Context) -> list[Array]:
    """The start, and the best few of many other points, where the loss is finite."""
    points, _ = scatter(loss_fn, ctx, 20 * len(ctx.start))
    candidates = {tuple(point): point for point in (ctx.start, ctx.given, *points[:3])}
    return [point for point in candidates.values() if loss_fn(point) < np.inf]


def _descend(loss_fn: Loss, start: Array, ctx: Context) -> Array:
    """BFGS along axes on which the loss is about as steep every way, so that units do not matter."""
    steps, first = ctx.steps_at(start), loss_fn(start)
    rises = np.abs([loss_fn(start + step) - first for step in (*steps.T, *-steps.T)])
    rises = rises[(rises > 0) & (rises < np.inf)]
    unit = 2 * np.median(rises) if len(rises) else 1.0
    found = _minimize(
        lambda z: (loss_fn(start + steps @ z) - first) / unit,
        np.zeros(steps.shape[1]),
        "BFGS",
        # On a bound, the loss changes to one side only.
        jac="3-point" if np.isfinite([ctx.low, ctx.high]).any() else None,
        options={"gtol": 1e-6, "maxiter": 50 * len(start)},
    )
    theta = (start + steps @ found.x).clip(ctx.low, ctx.high)
    return theta if found.success else _simplex(loss_fn, theta, steps / 20, ctx)


def _simplex(loss_fn: Loss, start: Array, steps: Array, ctx: Context) -> Array:
    size = steps.shape[1]
    steps = np.where(start == ctx.high, -1, 1)[:, None] * steps  # From a bound, step inwards.
    corners = np.vstack([np.zeros(size), np.eye(size)])
    options = {"initial_simplex": corners, "xatol": 1e-6, "fatol": np.inf, "maxfev": 300 * size}
    found = _minimize(lambda z: loss_fn(start + steps @ z), corners[0], "Nelder-Mead", options=options)
    return min(start, (start + steps @ found.x).clip(ctx.low, ctx.high), key=loss_fn)


def _minimize(loss_fn: Loss, start: Array, method: str, **settings: Any) -> Any:
    """SciPy's methods cannot subtract infinity, so a huge loss stands in for it."""
    return scipy.optimize.minimize(lambda z: min(loss_fn(z), 1e100), start, method=method, **settings)
