"""A joint fit, in which some constants take one value in all groups.

The shared constants are found by an outer descent on the profile loss: at each of its steps the engine
refits every group's own constants. A step's cost is in proportion to the groups.
"""

import time
from dataclasses import replace

import numpy as np

from wheeler.fitting.engine import Fits, Strategy, fit_groups
from wheeler.fitting.rows import Rows
from wheeler.fitting.sweep import eliminate
from wheeler.forms import Array, Form

_TRIAL_GROUPS = 48


def fit_shared(form: Form, rows: Rows, strategy: Strategy, starts: Array | None = None) -> Fits:
    """Minimise the sum of squares over all groups."""
    shared = [form.constants.index(name) for name in form.shared]
    if not strategy.thoroughness and starts is not None:
        return _descend(form, rows, strategy, _typical(starts)[shared], starts, steps=12)

    some = np.linspace(0, len(rows) - 1, min(len(rows), _TRIAL_GROUPS)).astype(int)
    own_starts = None if starts is None else starts[some]
    free = fit_groups(form, rows[some], strategy, own_starts).theta
    # Groups with too few rows say nothing alone, but all rows under one theta do.
    pooled = fit_groups(form, rows[some].pooled(), strategy).theta
    guesses = [_typical(free), pooled[0], *free[np.argsort(-rows.sizes[some], kind="stable")[:6]]]
    if own_starts is not None:
        guesses.insert(0, np.where(np.isnan(own_starts[0]), guesses[0], own_starts[0]))
    light = replace(strategy, thoroughness=strategy.thoroughness / 8)
    trials = [
        _descend(form, rows[some], light, g[shared], free, steps=15) for g in guesses if np.isfinite(g).all()
    ]
    best = min(trials, key=_badness).theta if trials else free
    return _descend(
        form, rows, strategy, _typical(best)[shared], best if len(some) == len(rows) else None, steps=200
    )


def _typical(theta: Array) -> Array:
    found = theta[np.isfinite(theta).all(axis=1)]
    return np.median(found, axis=0) if len(found) else np.nan_to_num(theta[0], nan=1.0)


def _badness(fits: Fits) -> tuple[int, float]:
    fitted = np.isfinite(fits.loss)
    return int((~fitted).sum()), float(fits.loss[fitted].sum())


@np.errstate(all="ignore")
def _descend(
    form: Form, rows: Rows, strategy: Strategy, values: Array, starts: Array | None, steps: int
) -> Fits:
    """Levenberg-Marquardt on the shared constants, with the groups' own eliminated from each step."""
    shared = [form.constants.index(name) for name in form.shared]
    own = [j for j in range(len(form.constants)) if j not in shared]
    bounds = strategy.bounds or {}
    low, high = np.array([bounds.get(name, (-np.inf, np.inf)) for name in form.shared]).T

    def refit(values: Array, starts: Array | None, thoroughness: float) -> Fits:
        held = {name: (value, value) for name, value in zip(form.shared, values, strict=True)}
        return fit_groups(
            form, rows, replace(strategy, bounds={**bounds, **held}, thoroughness=thoroughness), starts
        )

    values = values.clip(low, high)
    fits, damping = refit(values, starts, strategy.thoroughness), 1e-4
    for _ in range(steps):
        if time.time() > strategy.deadline:
            raise TimeoutError
        swept = eliminate(fits.gram[np.isfinite(fits.loss)], own)[0].sum(axis=0)
        curvature, pull = swept[np.ix_(shared, shared)], swept[shared, -1]
        movable = ~(((values <= low) & (pull <= 0)) | ((values >= high) & (pull >= 0)))
        unit = np.where(movable & (np.diag(curvature) > 1e-300), np.diag(curvature) ** -0.5, 0.0)
        system = curvature * np.outer(unit, unit) + damping * np.eye(len(shared))
        if not (np.isfinite(system).all() and np.isfinite(unit * pull).all()):
            break
        step = unit * np.linalg.lstsq(system, unit * pull)[0]
        if step @ pull <= 1e-11 * _badness(fits)[1] + 1e-30 * rows.scale.sum():
            return fits
        moved = (values + step).clip(low, high)
        trial = refit(moved, fits.theta, 0)
        if _badness(trial) < _badness(fits):
            values, fits, damping = moved, trial, damping / 10
        else:
            damping = max(10 * damping, 1e-6)
    return replace(fits, converged=np.zeros(len(rows), bool))
