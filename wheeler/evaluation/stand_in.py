"""The least-squares problem nearest to a scorer's objective.

Most scorers open with the same call of `fit` whatever the form: plain, with weights, or on some rows. Once
that call is known for each group, one batched solve answers them all, and a search can screen forms on it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from wheeler.data import Group
from wheeler.data.dataset import offsets_of
from wheeler.evaluation.binding import BoundForm, regression
from wheeler.evaluation.job import Squares
from wheeler.evaluation.scorer import Scorer
from wheeler.evaluation.trial import plug_ins_running
from wheeler.fitting.rows import Rows
from wheeler.forms import AnyForm, Array


@dataclass(frozen=True)
class StandIn:
    openings: Sequence[Squares]
    rows: Rows
    is_telling: bool  # Whether a form that fits these rows well can be expected to score well.
    observations: np.ndarray  # Per group: how many values its predictions are compared with.

    @classmethod
    def of(cls, scorer: Scorer, groups: Sequence[Group], form: AnyForm) -> "StandIn":
        """`form` is any one to show the scorer. Errors are left for when it is called in earnest."""
        bound = BoundForm(form, scorer.bind)
        with plug_ins_running():
            if scorer.bind is regression:
                openings = _openings(scorer, bound, groups)
                targets = [opening.group.y for opening in openings]
                return cls(openings, _pack(openings, targets), True, np.array(list(map(len, groups))))
            guides, counts = zip(*(_guide(bound, group) for group in groups), strict=True)
        openings = [Squares(group, None) for group in groups]
        targets = [group.y if guide is None else guide for group, guide in zip(groups, guides, strict=True)]
        is_telling = any(guide is not None for guide in guides)
        return cls(openings, _pack(openings, targets), is_telling, np.array(counts))


class _Asked(BaseException):
    """Stops a scorer at its first call of `fit`, even inside `except Exception`."""


def _stop(form: BoundForm, group: Group, *, weights: Any = None, **_: Any) -> None:
    raise _Asked(group, weights)


def _openings(scorer: Scorer, form: BoundForm, groups: Sequence[Group]) -> list[Squares]:
    openings = [Squares.of(group) for group in groups]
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
                openings[index] = Squares.of(rows, weights).counted()
    return openings


def _guide(form: BoundForm, group: Group) -> tuple[Array | None, int]:
    try:
        plan = form.plan(group)
        guide = None if plan.guide is None else np.asarray(plan.guide, dtype=float).reshape(len(group))
        return guide, max(int(np.size(plan.observed)), 1)
    except (Exception, SystemExit):
        return None, len(group)


def _pack(openings: Sequence[Squares], targets: Sequence[Array]) -> Rows:
    weights = [np.ones(len(each.group)) if each.weights is None else each.weights for each in openings]
    X = np.concatenate([each.group.X for each in openings])
    return Rows.pack(X, np.concatenate(targets), offsets_of(list(map(len, targets))), np.concatenate(weights))
