"""A joint fit, in which some constants take one value in all groups.

The shared constants are found by an outer descent on the profile loss: at each of its steps the engine
refits every group's own constants. A step's cost is in proportion to the groups.
"""

from dataclasses import replace

import numpy as np

from wheeler.fitting.effort import Effort
from wheeler.fitting.fits import Fits
from wheeler.fitting.multistart import fit_separately, typical
from wheeler.fitting.rows import Rows
from wheeler.fitting.starts import places_of_kinks
from wheeler.fitting.sweep import eliminate
from wheeler.forms import Array, Form
from wheeler.models.model import Model, Role
from wheeler.models.sample import Sample, evenly_spread

_TRIAL_GROUPS = 48


def fit_jointly(model: Model, rows: Rows, effort: Effort, starts: Array | None, *, sample: Sample) -> Fits:
    """Minimise the sum of squares over all groups. Several guesses are followed on a few groups first."""
    is_following = not (effort.draws if isinstance(model.form, Form) else effort.is_full)
    if is_following and starts is not None:
        return _descend(model, rows, effort, typical(starts), starts, steps=12)

    some = rows.ranked[1][evenly_spread(len(rows), _TRIAL_GROUPS)]
    own_starts = None if starts is None else starts[some]
    is_dear = not isinstance(model.form, Form)  # A system's guesses are few, and are followed roughly.
    rough = replace(effort, hurried=True, patience=0.1) if is_dear else effort
    free = fit_separately(model, rows[some], rough, own_starts).theta
    light = replace(rough, draws=rough.draws / 8, patience=rough.patience / 8, exacting=False)
    # Groups with too few rows say nothing alone, but all rows under one theta do. It is no use to scan those.
    together = Rows.of(sample.take(rows.groups[some]).pooled())
    pooled = fit_separately(model, together, replace(rough, draws=min(rough.draws, 9))).theta
    largest = np.argsort(-rows.sizes[some], kind="stable")[: 1 if is_dear else 6]
    guesses = [typical(free), pooled[0], *free[largest]]
    if own_starts is not None:
        guesses.insert(0, np.where(np.isnan(own_starts[0]), guesses[0], own_starts[0]))
    steps = 5 if is_dear else 15
    trials = [_descend(model, rows[some], light, g, free, steps) for g in guesses if np.isfinite(g).all()]
    best = _first_of_the_best(trials).theta if trials else free
    starts = best[some.argsort()] if len(some) == len(rows) else starts
    fits = _descend(model, rows, effort, typical(best), starts, steps=200)
    if not (effort.is_full and fits.found.any()):
        return fits
    nudged = _nudged(model, rows, effort, fits, free)
    if nudged is fits and len(some) == len(rows):
        return fits
    # The groups' own constants were searched for under a mere guess at the shared ones.
    return _descend(model, rows, effort, typical(nudged.theta), nudged.theta, steps=200)


def _nudged(model: Model, rows: Rows, effort: Effort, fits: Fits, free: Array) -> Fits:
    """Try a shared step or corner at ever nearer places, since it has no gradient to follow."""
    if not isinstance(model.form, Form):
        return fits
    shared, refining = model.having(Role.SHARED), replace(effort, draws=0, exacting=False, keep_branch=True)
    names, kinked = np.array(model.form.constants), places_of_kinks(model.form.graph)
    low, high = model.limits(rows.groups[:1])[0]
    for j in np.flatnonzero(shared & np.isin(names, list(kinked))):
        scatter = typical(np.abs(free - typical(fits.theta)))[j]  # Of the groups' own estimates.
        for step in np.outer(2 * scatter * 0.7 ** np.arange(10 + 3 * np.log(len(rows))), [1, -1]).ravel():
            values = typical(fits.theta)
            values[j] = np.clip(values[j] + step, low[j], high[j])
            held = model.fixing(dict(zip(names[shared].tolist(), values[shared], strict=True)))
            fits = min(fits, fit_separately(held, rows, refining, fits.theta), key=_badness)
    return fits


def _first_of_the_best(trials: list[Fits]) -> Fits:
    """The first of the fits that tie for best, which is on the branch that the groups chose."""
    failures, loss = min(map(_badness, trials))
    return next(trial for trial in trials if _badness(trial) <= (failures, loss * (1 + 1e-6)))


def _badness(fits: Fits) -> tuple[int, float]:
    return int((~fits.found).sum()), float(fits.loss[fits.found].sum())


@np.errstate(all="ignore")
def _descend(
    model: Model, rows: Rows, effort: Effort, guess: Array, starts: Array | None, steps: int
) -> Fits:
    """Levenberg-Marquardt on the shared constants, with the groups' own eliminated from each step."""
    shared, own = (np.flatnonzero(model.having(role)) for role in (Role.SHARED, Role.OWN))
    names = [model.form.constants[j] for j in shared]
    low, high = model.limits(rows.groups[:1])[0][:, shared]

    def refit(values: Array, starts: Array | None, effort: Effort) -> Fits:
        return fit_separately(model.fixing(dict(zip(names, values, strict=True))), rows, effort, starts)

    # Of the loss. An integrator's is coarser, and each of its fits is dear.
    resolution = 1e-11 if isinstance(model.form, Form) else 3e-5 if effort.hurried else 1e-7
    values = np.nan_to_num(guess[shared], nan=1.0).clip(low, high)
    fits, damping = refit(values, starts, effort), 1e-4
    for _ in range(steps):
        effort.check_time()
        by_group, is_dependent = eliminate(fits.gram[fits.found], own)
        swept = by_group.sum(axis=0)
        curvature, pull = swept[np.ix_(shared, shared)], swept[shared, -1]
        movable = ~(((values <= low) & (pull <= 0)) | ((values >= high) & (pull >= 0)))
        unit = np.where(movable & (np.diag(curvature) > 1e-300), np.diag(curvature) ** -0.5, 0.0)
        system = curvature * np.outer(unit, unit) + damping * np.eye(len(shared))
        if not (np.isfinite(system).all() and np.isfinite(unit * pull).all()):
            break
        step = unit * np.linalg.lstsq(system, unit * pull)[0]
        if step @ pull <= resolution * _badness(fits)[1] + 1e-30 * rows.scale.sum():
            return fits
        moved = (values + step).clip(low, high)
        starts, descent = fits.theta.copy(), replace(effort, draws=0, patience=1, keep_branch=True)
        if not isinstance(model.form, Form):  # Trajectories part from the data unless the others follow.
            descent = replace(descent, patience=effort.patience)
            following = by_group[:, :, shared] @ (moved - values)
            starts[fits.found] -= np.where(is_dependent, 0.0, following)[:, :-1]
        trial = refit(moved, starts, descent)
        if _badness(trial) < _badness(fits):
            values, fits, damping = moved, replace(trial, unfinished=fits.unfinished), damping / 10
        else:
            damping = max(10 * damping, 1e-6)
    return replace(fits, converged=np.zeros(len(rows), bool))
