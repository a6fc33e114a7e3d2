"""A cheap first look at forms: a short fit on a few groups."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.evaluation.evaluator import Evaluator
from wheeler.fitting.effort import GLANCE, SETTLE, TRIAL
from wheeler.fitting.rough import rough_fit, rows_seen
from wheeler.forms import OPERATORS, Array, Form, evaluate
from wheeler.forms.graph import walk
from wheeler.inference.merit import Merit, Size
from wheeler.models.sample import Indices
from wheeler.proposers.proposal import Values
from wheeler.proposers.space import Space
from wheeler.runs.submission import Entry


class Screened(NamedTuple):
    """A form's rough fit to each of the screen's groups."""

    form: Form
    scores: Array
    theta: Array


class Screen(ABC):
    """Tells which forms deserve a full fit. They come in working names."""

    merit: Merit
    _share = 1.0  # Of all groups, that the screen has.
    slack: float  # Forms that miss their threshold by this much are let through.
    resolution: float  # Forms whose fits are closer than this are the same curves, written differently.

    @abstractmethod
    def look(self, form: Form, starts: Values, seed: int, deadline: float) -> Screened: ...

    def settle(self, screened: Screened) -> Screened:
        """A second look, for a form that passed the first."""
        return screened

    def allowance(self, form: Form) -> float:
        """What a form's constants cost here, beyond the first. Sharing them might save that."""
        return self.merit.price_of_sharable * max(len(form.constants) - 1, 0)

    def fits(self, brood: Sequence[Screened]) -> list[float]:
        if not brood:
            return []
        sizes = [Size(one.theta.shape[1]) for one in brood]
        return self.merit.fit(self.merit.evidence(_scores(brood), sizes)).tolist()

    def by_group(self, brood: Sequence[Screened]) -> Array:
        """Each form's merit in each of the screen's groups, for finding those that suit only some."""
        sizes = [Size(one.theta.shape[1], complexity=one.form.complexity * self._share) for one in brood]
        return self.merit.by_group(_scores(brood), sizes)


class SquaresScreen(Screen):
    """Least squares on the engine, in the scorer's stead."""

    slack, resolution = tuning.SCREEN_SLACK, tuning.TWIN_NATS

    def __init__(self, space: Space):
        assert space.proxy and space.glimpse
        self._groups, self._sample = space.screened, space.glimpse
        self._glance, self._settle = (replace(e, forbid_poles=space.forbids_poles) for e in (GLANCE, SETTLE))
        sizes, self._share = self._sample.sizes, len(self._sample) / len(space.proxy)
        totals = np.maximum(self._sample.total, 1e-6 * self._sample.scale)  # A flat group has a say too.
        self.merit = Merit(_baseline(np.minimum(sizes, rows_seen(sizes)), totals), "squares")

    def look(self, form: Form, starts: Values, seed: int, deadline: float) -> Screened:
        theta = None
        if starts:
            theta = np.full((len(self._groups), len(form.constants)), np.nan)
            for column, name in enumerate(form.constants):
                if name in starts:
                    theta[:, column] = starts[name][self._groups]
        theta, loss = rough_fit(form, self._sample, replace(self._glance, seed=seed), theta)
        return Screened(form, -loss, theta)

    def settle(self, screened: Screened) -> Screened:
        """Converge, with each group starting from the others' constants too."""
        theta, loss = rough_fit(screened.form, self._sample, self._settle, screened.theta)
        return Screened(screened.form, -loss, theta)


class TrialScreen(Screen):
    """The scorer itself, for objectives that least squares is no proxy for. Its points have no known size."""

    slack, resolution = 1e-300, 0.0

    def __init__(self, space: Space, evaluator: Evaluator):
        self._space, self._evaluator = space, evaluator.on(evaluator.dataset.take(space.screened))
        self.merit = Merit(_baseline(self._evaluator.dataset.sizes, np.zeros(len(space.screened))), "unknown")

    def look(self, form: Form, starts: Values, seed: int, deadline: float) -> Screened:
        effort = replace(TRIAL, seed=seed, deadline=deadline)
        trial = self._evaluator.evaluate(self._space.in_user_names(form), effort)
        return Screened(form, trial.scores, trial.theta)


def _scores(brood: Sequence[Screened]) -> Array:
    scores = np.array([one.scores for one in brood])
    return np.where(np.isinf(scores), np.nan, scores)


def _baseline(rows: Indices, losses: Array) -> Entry:
    return Entry(expression=None, constants=(), complexity=0, rows=rows, scores=-losses, losses=losses)


@np.errstate(all="ignore")
def is_aliased(screened: Screened, space: Space) -> bool:
    """Whether an angle turns many times from row to row. cos(age**2) is a table of random numbers."""
    form, sample, group = screened.form, space.sample, space.screened[0]
    X = sample.X[sample.offsets[group] : sample.offsets[group + 1]]
    values = form.leaves(X, screened.theta[0])
    for node in walk(form.graph):
        if node.args and node.varies and OPERATORS[node.op].periodic:
            low, high = np.quantile(evaluate(node.args[0], values), [0.25, 0.75])
            if 2 * (high - low) > tuning.RADIANS_A_ROW * len(X):
                return True
    return False
