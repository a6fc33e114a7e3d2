"""Which other branch of constants gives the same curves as a fit, for the output to mention."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from wheeler.fitting.effort import REFINE
from wheeler.fitting.problem import Pass, Problem
from wheeler.fitting.rows import Rows
from wheeler.fitting.twins import TwinFinder, same
from wheeler.forms import Array, Form
from wheeler.models.model import Model, Role
from wheeler.models.sample import Sample


@dataclass(frozen=True)
class Branch:
    """Other constants that give the same curves as those fitted."""

    group: int  # The one whose values are shown.
    values: dict[str, float]  # Of the constants that differ there.
    exchanged: tuple[tuple[str, str], ...]  # Those of them that only change places.


def other_branch(model: Model, sample: Sample, theta: Array) -> Branch | None:
    """None if the bounds and requirements leave no other, or if it differs only in signs and phases."""
    groups = sample.representatives(8, np.isfinite(theta.sum(axis=1)))
    if not (isinstance(model.form, Form) and len(groups) and theta.size):
        return None
    model, some, theta = model.on(groups), sample.take(groups), theta[groups]
    rows = Rows.of(Sample(some.X, model.form.predict(some.X, some.each(theta)), some.offsets))
    problem = Problem(model, REFINE)
    finder, theta = TwinFinder(problem, rows), theta[:, problem.order]
    usable = finder.well_determined(problem.solve(rows, Pass(steps=0, final_steps=1, alone=1), theta))[:2]
    if not len(usable):
        return None
    found = [finder.twins(group, theta[group], 1024, theta[:0])[0] for group in usable]
    own, twins, shared = theta[usable[0]], found[0], model.having(Role.SHARED)[problem.order]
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
    return Branch(int(groups[usable[0]]), values, tuple((names[i], names[j]) for i, j in pairs))
