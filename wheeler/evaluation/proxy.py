"""The least-squares problem nearest to a scorer's objective.

Most scorers begin with the same call of `fit` whatever the form: plain, with weights, or on some rows. Once
that call is known for each group, one batched solve answers them all, and a search can screen forms on it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from wheeler.data import Group
from wheeler.evaluation.binding import BoundForm
from wheeler.evaluation.faults import plug_ins_running
from wheeler.evaluation.job import Squares
from wheeler.evaluation.scorer import Scorer
from wheeler.fitting.reweighting import first_weights
from wheeler.forms import AnyForm, Array
from wheeler.models.model import Model
from wheeler.models.noise import EVEN, Noise
from wheeler.models.sample import Indices, Sample


@dataclass(frozen=True)
class Proxy:
    """What the engine is asked in a scorer's stead."""

    first_calls: Sequence[Squares]  # Per group.
    sample: Sample
    noise: Noise
    is_near: bool  # Whether a form that fits this sample well can be expected to score well.
    observations: Indices  # Per group: how many values its predictions are compared with.

    @classmethod
    def of(cls, scorer: Scorer, groups: Sequence[Group], form: AnyForm) -> "Proxy":
        """`form` is any one to show the scorer. Errors are left for when it is called in earnest."""
        bound = BoundForm(Model(form), scorer.bind)
        with plug_ins_running():
            if scorer.is_row_by_row:
                calls = _first_calls(scorer, bound, groups)
                sample = _joined(calls, [call.group.y for call in calls])
                return cls(calls, sample, scorer.noise, True, np.array(list(map(len, groups))))
            guides, counts = zip(*(_guide(bound, group) for group in groups), strict=True)
        calls = [Squares(group, None) for group in groups]
        targets = [group.y if guide is None else guide for group, guide in zip(groups, guides, strict=True)]
        is_near = any(guide is not None for guide in guides)
        return cls(calls, _joined(calls, targets), EVEN, is_near, np.array(counts))

    @cached_property
    def screened(self) -> Sample:
        """The sample with the weights that the noise suggests before any fit, for plain least squares."""
        return replace(self.sample, precision=first_weights(self.noise, self.sample))


class _Asked(BaseException):
    """Stops a scorer at its first call of `fit`, even inside `except Exception`."""


def _stop(form: BoundForm, group: Group, *, weights: Any = None, **_: Any) -> None:
    raise _Asked(group, weights)


def _first_calls(scorer: Scorer, form: BoundForm, groups: Sequence[Group]) -> list[Squares]:
    calls = [Squares.of(group) for group in groups]
    for index, group in enumerate(groups):
        with suppress(Exception, SystemExit):
            try:
                scorer.score(form, group, _stop)
                rows, weights = group, None
            except _Asked as asked:
                rows, weights = asked.args
            if index == 0 and rows is group and weights is None:
                break  # It fits plainly, or else by itself, which may be slow.
            if len(rows):
                calls[index] = Squares.of(rows, weights).counted()
    return calls


def _guide(form: BoundForm, group: Group) -> tuple[Array | None, int]:
    try:
        plan = form.plan(group)
        guide = None if plan.guide is None else np.asarray(plan.guide, dtype=float).reshape(len(group))
        return guide, max(int(np.size(plan.observed)), 1)
    except (Exception, SystemExit):
        return None, len(group)


def _joined(calls: Sequence[Squares], targets: Sequence[Array]) -> Sample:
    weights = [np.ones(len(each.group)) if each.weights is None else each.weights for each in calls]
    X, offsets = np.concatenate([each.group.X for each in calls]), np.cumsum([0, *map(len, targets)])
    return Sample(X, np.concatenate(targets), offsets, np.concatenate(weights))
