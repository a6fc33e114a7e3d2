"""The best fits that meet a model's requirements, for groups in which no equally good fit does."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wheeler.fitting.effort import Effort
from wheeler.fitting.fits import Fits
from wheeler.forms import Array, Form, evaluate
from wheeler.forms.graph import add, divide, multiply, number, variable
from wheeler.models.model import Model, Role
from wheeler.models.requirement import MARGIN
from wheeler.models.sample import Sample

Fitter = Callable[[Model, Sample, Effort, Array | None], Fits]

# A soft penalty lets the search move along a boundary. Stiffer ones then bring the fit within the margin.
_STIFFNESSES = 1e1, 1e2, 1e3, 1e4


def fit_within(fit: Fitter, model: Model, sample: Sample, effort: Effort, starts: Array | None) -> Fits:
    """Fit, and refit under a penalty the groups that break a requirement. Any that still do, fail."""
    fits = fit(model, sample, effort, starts)
    breaking = fits.found & ~model.holds(fits.theta)
    if not breaking.any():
        return fits
    groups = np.flatnonzero(fits.found if model.having(Role.SHARED).any() else breaking)
    model, sample, theta = model.on(groups), sample.take(groups), fits.theta[groups]
    sizes = np.column_stack([requirement.size(model.named(theta)) for requirement in model.require])
    sizes = np.where((sizes > 0) & (sizes < np.inf), sizes, 1.0)
    if starts is not None:
        known = np.isfinite(starts[groups]).all(axis=1) & model.holds(starts[groups])
        theta[known] = starts[groups[known]]

    sized = replace(sample, X=np.column_stack([sample.X, sample.each(sizes)]))
    effort = replace(effort, keep_branch=True)
    refining = replace(effort, draws=0, exacting=False, patience=2)
    for stiffness in _STIFFNESSES:
        within = fit(
            _penalised(model, stiffness), sized, effort if stiffness == _STIFFNESSES[0] else refining, theta
        )
        theta = np.where(within.found[:, None], within.theta, theta)
    # The loss and the normal equations are those of the data alone.
    plain = fit(model.fixing(model.named(theta)), sample, refining, theta)
    slack = np.column_stack([evaluate(each.slack, model.named(theta)) for each in model.require]) / sizes
    met = model.holds(theta) & within.found
    fits[groups] = replace(
        plain,
        theta=np.where(met[:, None], theta, np.nan),
        loss=np.where(met, plain.loss, np.inf),
        converged=within.converged,
        pressed=np.where(slack.min(axis=1) < 10 * MARGIN, slack.argmin(axis=1), -1),
    )
    return fits


def _penalised(model: Model, stiffness: float) -> Model:
    """The model with penalties for its requirements, each over its size so that units do not matter."""
    sizes = [variable(f"#size{index}") for index in range(len(model.require))]
    penalties = [
        multiply(number(stiffness), add(divide(requirement.slack, size), number(-MARGIN)))
        for requirement, size in zip(model.require, sizes, strict=True)
    ]
    form = model.form
    if isinstance(form, Form):  # A system's inputs are not the columns of X.
        form = replace(form, inputs=(*form.inputs, *(size.value for size in sizes)))
    return replace(model, form=form, require=(), penalties=tuple(penalties))
