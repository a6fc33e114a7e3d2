"""Optimizers for any loss. Each is an `optimize(loss_fn, ctx)`, as a user's would be."""

from typing import Any

import numpy as np
import scipy  # It loads scipy.optimize, which is slow, only on first use.

from wheeler.errors import InputError, suggestion
from wheeler.fitting.adam import adam
from wheeler.fitting.context import Context, Optimizer
from wheeler.fitting.differential_evolution import differential_evolution, scatter
from wheeler.fitting.losses import BATCH_ROWS, Loss, SameLoss
from wheeler.fitting.quasi_newton import Descents, Patience, descend
from wheeler.fitting.tangent import Tangent
from wheeler.forms import Array

RESTARTS = 6
FAR = 3.0  # Axes from the least-squares fit, where the sum of squares is ten times the least.
_MOST_LENT, _HEAT_TRIALS = 2, 8  # The second is for each constant.
SAME_LOSS = 1e-5  # A fit must be better by this share to displace the one that least squares led to.
NEVER_MOVED = (
    "The optimizer never moved from its start, so the constants are guesses and not a fit. "
    "A loss that is piecewise constant has no gradient to follow: try --optimizer auto."
)
NEEDS_SQUARES = "The lm optimizer minimises a sum of squares, and this loss is none. Use --optimizer auto."
USES_EVOLUTION = "The loss is piecewise constant, so the optimizer is gradient-free: differential-evolution."
_LEAST_SQUARES = {"x_scale": "jac", "gtol": 1e-14, "max_nfev": 60}


def auto(loss_fn: Loss, ctx: Context) -> Array:
    """Whichever method suits the loss."""
    if ctx.piecewise_constant or is_piecewise_constant(loss_fn, ctx):
        ctx.notes.append(USES_EVOLUTION)
        return differential_evolution(loss_fn, ctx)
    if ctx.residuals:
        return levenberg_marquardt(loss_fn, ctx)
    best = _descend(loss_fn, ctx.start, ctx)
    if ctx.axes is None or ctx.lent or best.distance[0] > FAR:  # Least squares may be in the wrong valley.
        for start in _rivals(loss_fn, best.loss[0], ctx):
            other = _descend(loss_fn, start, ctx)
            if other.loss + SAME_LOSS * abs(other.loss) < best.loss:
                best = other
    return best.theta[0]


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
        loss = loss_fn(point)
        if loss < np.inf and loss != loss_fn(point + 1e-7 * inward):
            return False
        unchanged += loss < np.inf and direction.any()
    return unchanged >= 2


def is_smooth_minimum(loss_fn: Loss, ctx: Context) -> bool:
    """Whether an optimizer is right to stay at its start."""
    steps, loss = 1e-3 * ctx.steps_at(ctx.start).T, loss_fn(ctx.start)
    is_lowest = all(loss_fn(ctx.start + step) >= loss for step in (*steps, *-steps))
    return is_lowest and not is_piecewise_constant(loss_fn, ctx)


def _promising(loss_fn: Loss, ctx: Context) -> list[Array]:
    """The start, and the best few of other groups' constants and of many drawn, where the loss is finite."""
    drawn, _ = scatter(loss_fn, ctx, 20 * len(ctx.start))
    lent = sorted((point.clip(ctx.low, ctx.high) for point in ctx.lent), key=loss_fn)
    points = {tuple(point): point for point in (*lent[:_MOST_LENT], ctx.given, *drawn[:3], ctx.start)}
    return [point for point in points.values() if loss_fn(point) < np.inf]


def is_inside(theta: Array, low: Array, high: Array) -> Any:
    """Whether no constant that is free is at a bound, or beyond it."""
    return ((low < theta) & (theta < high) | (low == high)).all(axis=-1)


def _rivals(loss_fn: Loss, least: float, ctx: Context) -> list[Array]:
    """Other starts. Against a fit from least squares, they must first overtake it in a short descent."""
    starts = [start for start in _promising(loss_fn, ctx) if start is not ctx.start]
    if ctx.axes is None or not starts:
        return starts
    together, short = max(BATCH_ROWS // len(ctx.group), 1), Patience(_HEAT_TRIALS * len(ctx.start), 1e-2)
    heats = [_bfgs(loss_fn, starts[k : k + together], ctx, short) for k in range(0, len(starts), together)]
    return [theta for heat in heats for theta in heat.theta[heat.loss < least - SAME_LOSS * abs(least)]]


def _bfgs(loss_fn: Loss, starts: list[Array], ctx: Context, patience: Patience) -> Descents:
    thetas = np.array(starts)
    if ctx.copies and ctx.axes is not None:
        losses = ctx.copies(len(starts))
        return descend(losses, thetas, Tangent.at(losses, losses.clipped(thetas)).axes, patience)
    axes = np.array(list(map(ctx.steps_at, starts)))
    return descend(ctx.copies(len(starts)) if ctx.copies else SameLoss(loss_fn), thetas, axes, patience)


def _descend(loss_fn: Loss, start: Array, ctx: Context) -> Descents:
    """BFGS, and then a simplex if that ends against a bound or stalls."""
    found = _bfgs(loss_fn, [start], ctx, Patience.of(len(start), ctx.hurried))
    theta = found.theta[0].clip(ctx.low, ctx.high)
    inside = is_inside(theta, ctx.low, ctx.high)
    if not ((found.converged[0] or ctx.hurried) and inside) and found.loss[0] < np.inf:
        theta = _simplex(loss_fn, theta, ctx.steps_at(start if inside else theta) / 20, ctx)
        found.theta[0], found.loss[0] = theta, loss_fn(theta)
    return found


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
