"""The one way into the compiled engine."""

from dataclasses import replace
from functools import partial

import numpy as np

from wheeler.fitting.effort import REFINE, Effort
from wheeler.fitting.fits import Fits
from wheeler.fitting.joint import fit_jointly
from wheeler.fitting.multistart import fit_separately
from wheeler.fitting.problem import prepare
from wheeler.fitting.reweighting import reweighted
from wheeler.fitting.rows import Rows
from wheeler.forms import Array, Form
from wheeler.models.model import Model, Role
from wheeler.models.sample import Indices, Sample


def fit(model: Model, sample: Sample, effort: Effort, starts: Array | None = None) -> Fits:
    """Every group's constants. `starts` has a row for each group, with NaN for what is not known."""
    prepare()
    rows, is_joint = Rows.of(sample), bool(model.form.shared and model.having(Role.SHARED).any())
    solve = partial(fit_jointly, sample=sample) if is_joint else fit_separately
    if model.noise.is_even:
        return solve(model, rows, effort, starts)

    def weighted(weights: Array, groups: Indices, before: Array | None) -> Fits:
        some = rows.weighted(weights, sample)[groups]
        if before is None:
            return solve(model, some, effort, starts)
        return solve(model, some, replace(effort, draws=0, exacting=False, keep_branch=True), before)

    def predict(theta: Array) -> Array:
        assert isinstance(model.form, Form)
        return model.form.predict(sample.X, sample.each(theta))

    return reweighted(model, sample, weighted, predict, starts)


def fits_at(form: Form, sample: Sample, theta: Array) -> Fits:
    """The loss, normal equations and poles at these constants, which stay as they are."""
    fixed = dict(zip(form.constants, np.transpose(theta), strict=True))
    return fit(Model(form, fixed=fixed), sample, replace(REFINE, keep_branch=True), theta)
