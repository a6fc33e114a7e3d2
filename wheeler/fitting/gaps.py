"""Removable singularities: a row that lies exactly at a 0/0 with a finite limit is fitted just beside it."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from wheeler.forms import Array, Form, evaluate
from wheeler.forms.limits import small_steps
from wheeler.models.model import Model, Role
from wheeler.models.sample import Indices, Sample


def arbitrary_theta(size: int) -> Array:
    """Constants that are unlikely to cancel, for finding what a form does whatever its constants are."""
    return 0.7 + np.arange(size) / 7


@np.errstate(all="ignore")
def off_the_gaps(model: Model, sample: Sample, failed: Indices) -> Sample | None:
    """The sample with such rows moved, or None if these groups have none."""
    form, fixed = model.form, model.having(Role.FIXED)
    if not isinstance(form, Form):
        return None

    def gaps(groups: Indices) -> Indices:
        # Such a row is NaN whatever the constants are, so any will do.
        rows, theta = sample.rows_of(groups), arbitrary_theta(len(fixed))
        if fixed.any():
            theta = np.where(fixed, model.limits(groups)[:, 0], theta).repeat(sample.sizes[groups], axis=0)
        X = sample.X[rows]
        undefined = np.isnan(evaluate(form.graph, form.leaves(X, theta)))
        if not undefined.any():
            return rows[:0]
        return rows[undefined & ~np.isnan(evaluate(form.graph, form.leaves(X + small_steps(X), theta)))]

    if not (form.graph.varies and len(gaps(failed))):
        return None
    return _moved(sample, gaps(np.arange(len(sample))).tobytes())


@lru_cache(maxsize=4)
def _moved(sample: Sample, packed_rows: bytes) -> Sample:
    """The sample with these rows moved. It is cached, since a search meets the same rows again and again."""
    X, rows = sample.X.copy(), np.frombuffer(packed_rows, np.int64)
    X[rows] += small_steps(X)[rows]
    return replace(sample, X=X)
