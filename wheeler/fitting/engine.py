"""The one way into the compiled engine."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from wheeler.fitting.censored import fit_censored
from wheeler.fitting.effort import REFINE, Effort
from wheeler.fitting.fits import Fits
from wheeler.fitting.gaps import off_the_gaps
from wheeler.fitting.joint import fit_jointly
from wheeler.fitting.multistart import fit_separately
from wheeler.fitting.origin import Origin, far_inputs
from wheeler.fitting.problem import Pass, Problem, prepare
from wheeler.fitting.requirements import fit_within
from wheeler.fitting.reweighting import reweighted
from wheeler.fitting.rough import rough_fit
from wheeler.fitting.rows import Rows
from wheeler.forms import Array, Form
from wheeler.forms.system import Smooth, System
from wheeler.models.model import Model, Role
from wheeler.models.sample import Indices, Sample


def fit(model: Model, sample: Sample, effort: Effort, starts: Array | None = None) -> Fits:
    """Every group's constants. `starts` has a row for each group, with NaN for what is not known."""
    if isinstance(model.form, System):
        solve = partial(fit_within, _under_noise) if model.require else _under_noise
        return solve(model, sample, effort, starts)
    assert isinstance(model.form, Form)
    if effort.rough:
        return Fits.of(*rough_fit(model.form, sample.disregarding_limits, effort, starts), sample.sizes)
    prepare()
    solve = partial(fit_within, _from_near_origin) if model.require else _from_near_origin
    fits = solve(model, sample, effort, starts)
    if fits.found.all():
        return fits
    if (moved := off_the_gaps(model, sample, np.flatnonzero(~fits.found))) is None:
        return fits
    fits = solve(model, moved, effort, starts)
    no_limit = np.isnan(sample.sums(model.form.predict(sample.X, sample.each(fits.theta))))
    fits.loss[no_limit], fits.theta[no_limit] = np.inf, np.nan
    return fits


def _from_near_origin(model: Model, sample: Sample, effort: Effort, starts: Array | None) -> Fits:
    if not far_inputs(sample).any() or not (origin := Origin(model, sample)).shifts:
        return _under_noise(model, sample, effort, starts)
    moved_model, moved_sample, moved_starts = origin.moved(starts)
    fits = origin.restored(_under_noise(moved_model, moved_sample, effort, moved_starts))
    lost = np.flatnonzero(fits.overflowed)
    if len(lost) and not (model.form.shared or far_inputs(sample.pooled()).any()):
        # The table's origin is sound, and a rate ran away in a few rows. From there it cannot run so far.
        fits[lost] = _under_noise(model.on(lost), sample.take(lost), effort, None)
    return fits


def _under_noise(model: Model, sample: Sample, effort: Effort, starts: Array | None) -> Fits:
    rows, is_joint = Rows.of(sample), bool(model.form.shared and model.having(Role.SHARED).any())
    solve = partial(fit_jointly, sample=sample) if is_joint else fit_separately
    descent = replace(effort, draws=0, exacting=False, keep_branch=True)

    def on_working_targets(working: Sample, groups: Indices, before: Array | None) -> Fits:
        some = rows.weighted(working.weights, working)[groups]
        return solve(model, some, effort, starts) if before is None else solve(model, some, descent, before)

    if sample.censored is not None:
        return fit_censored(model, sample, on_working_targets, effort, starts)
    if model.noise.is_even:
        return solve(model, rows, effort, starts)

    latest, unfinished = rows, np.zeros(len(sample), bool)

    def weighted(weights: Array, groups: Indices, before: Array | None) -> Fits:
        nonlocal latest
        if before is None:  # A second search has better weights than any first guess.
            first = solve(model, rows.weighted(weights, sample) if latest is rows else latest, effort, starts)
            unfinished[:] = first.unfinished
            return first
        latest = rows.weighted(weights, sample)
        again = solve(model, latest[groups], descent, before)
        return replace(again, unfinished=unfinished[groups])

    def predict(theta: Array) -> Array:
        return model.form.predict(sample.X, sample.each(theta))

    fits = reweighted(model, sample, weighted, predict, starts, effort.hurried)
    if unfinished.any() and latest is not rows:  # The first weights may have been to blame.
        starts = fits.theta
        fits = reweighted(model, sample, weighted, predict, starts, effort.hurried)
    return fits


def normal_equations(form: Smooth, sample: Sample) -> Callable[..., Array]:
    """A lean function from each group's theta, and each row's weight or None, to `Fits.gram`."""
    if isinstance(form, System):
        from wheeler.fitting.dynamics.runs import gram_of

        return gram_of(form, sample)
    prepare()
    problem, rows = Problem(Model(form), REFINE), Rows.of(sample)
    is_row = rows.columns[-1] != 0
    unscaled = replace(rows, columns=rows.columns.copy(), scale=np.ones(len(rows)))

    def gram(theta: Array, weights: Array | None, targets: Array | None = None) -> Array:
        if targets is not None:  # Those that censored rows have now.
            unscaled.columns[-2] = targets[rows.source]
        unscaled.columns[-1] = is_row * np.sqrt((sample.weights if weights is None else weights)[rows.source])
        results = problem.solve(unscaled, Pass(final_steps=-1), theta.take(problem.order, axis=1))
        return problem.gram(results)

    return gram


def fits_at(form: Smooth, sample: Sample, theta: Array) -> Fits:
    """The loss, normal equations and poles at these constants, which stay as they are."""
    fixed = dict(zip(form.constants, np.transpose(theta), strict=True))
    return fit(Model(form, fixed=fixed), sample, replace(REFINE, keep_branch=True), theta)
