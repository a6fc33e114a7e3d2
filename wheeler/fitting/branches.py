"""Which other branch of constants gives the same curves as a fit, for the output to mention."""

from itertools import combinations

import numpy as np

from wheeler.fitting.effort import REFINE
from wheeler.fitting.problem import Pass, Problem
from wheeler.fitting.rows import Rows
from wheeler.fitting.twins import TwinFinder, same
from wheeler.forms import Array, Form
from wheeler.models.branch import Branch
from wheeler.models.model import Model, Role
from wheeler.models.sample import Sample

_MOST_ROWS = 4_096  # Of a group. They are a fair sample, and show a twin as well as all would.


def other_branch(model: Model, sample: Sample, theta: Array, labels: tuple[str, ...]) -> Branch | None:
    """Another branch, unless the limits leave none, or it differs only in signs and phases."""
    groups = sample.representatives(4, np.isfinite(theta.sum(axis=1)))
    if not (isinstance(model.form, Form) and len(groups) and theta.size):
        return None
    model, theta, packed = model.on(groups), theta[groups], Rows.of(sample)
    sizes = np.minimum(sample.sizes[groups], _MOST_ROWS)
    X = sample.X[
        np.concatenate(
            [packed.source[first:][:size] for first, size in zip(packed.spans[groups, 0], sizes, strict=True)]
        )
    ]
    rows = Rows.of(
        Sample(X, model.form.predict(X, theta.repeat(sizes, axis=0)), np.append(0, sizes.cumsum()))
    )
    problem = Problem(model, REFINE)
    finder, theta = TwinFinder(problem, rows, len(sample)), theta[:, problem.order]
    usable = finder.well_determined(problem.solve(rows, Pass(steps=0, final_steps=1, alone=1), theta))
    if not len(usable):
        return None
    shared = model.having(Role.SHARED)[problem.order]
    found = [finder.twins(group, theta[group], 48, theta[:0])[0] for group in usable[: 1 + shared.any()]]
    own, twins = theta[usable[0]], found[0]
    # A shared constant must have one value on the other branch too.
    agreed = [same(twin[shared], found[-1][:, shared]).all(axis=1).any() for twin in twins]
    allowed = np.array(agreed) & problem.holds(twins)
    twins = twins[allowed & ~(same(np.abs(twins), np.abs(own)) | finder.is_phase).all(axis=1)]
    if not len(twins):
        return None
    twin = twins[((twins < 0) & ~finder.is_phase).sum(axis=1).argmin()]
    changed = [j for j in np.argsort(problem.order) if not same(twin[j], own[j])]
    pairs = [pair for pair in combinations(changed, 2) if same(twin[list(pair)], own[list(pair[::-1])]).all()]
    names = problem.names
    values = {names[j]: float(twin[j]) for j in changed}
    return Branch(labels[groups[usable[0]]], values, tuple((names[i], names[j]) for i, j in pairs))
