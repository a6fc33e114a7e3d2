"""A cheap first look at a form: a short fit on a few groups."""

import math
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from wheeler.evaluation.evaluator import Evaluator
from wheeler.fitting.effort import GLANCE, SETTLE, TRIAL
from wheeler.fitting.engine import fit
from wheeler.fitting.multistart import rows_seen
from wheeler.forms import Form
from wheeler.models.model import Model
from wheeler.models.sample import EXACT, Indices, Sample
from wheeler.proposers.proposal import Values

_ROWS = 100  # Groups are added until they hold this many rows.
_FEWEST_GROUPS, _MOST_GROUPS = 3, 10


@dataclass(slots=True)
class Glimpse:
    merit: float  # Higher is better. Comparable between forms on one screen.
    state: Any  # For the second look.


class Screen(Protocol):
    groups: Indices
    slack: float  # It sees few rows, so forms that miss the bar by this much are let through.
    resolution: float  # Forms whose merits are closer than this are the same curves, written differently.

    def look(self, form: Form, starts: Values, seed: int, deadline: float) -> Glimpse: ...
    def second_look(self, glimpse: Glimpse) -> tuple[float, Values]:
        """The settled merit, and the constants of the screen's groups."""


def screen_for(evaluator: Evaluator) -> Screen:
    sample = evaluator.proxy
    return TrialScreen(evaluator) if sample is None else SquaresScreen(sample)


class SquaresScreen:
    """Least squares on the engine. Its merit is roughly nats of fit, less the price of the constants."""

    slack, resolution = 1.0, 0.01

    def __init__(self, sample: Sample):
        telling = ~sample.is_flat & (sample.sizes >= np.median(sample.sizes))
        telling |= not telling.any()
        count = np.clip(math.ceil(_ROWS / sample.sizes[telling].mean()), _FEWEST_GROUPS, _MOST_GROUPS)
        self.groups = sample.representatives(count, among=telling)
        self.sample = sample.take(self.groups)
        self.sizes = np.minimum(self.sample.sizes, rows_seen(self.sample.sizes)).tolist()
        self.totals = np.maximum(self.sample.total, 1e-6 * self.sample.scale).tolist()

    def look(self, form: Form, starts: Values, seed: int, deadline: float) -> Glimpse:
        theta = None
        if starts:
            theta = np.full((len(self.groups), len(form.constants)), np.nan)
            for column, name in enumerate(form.constants):
                if name in starts:
                    theta[:, column] = starts[name][self.groups]
        fits = fit(Model(form), self.sample, replace(GLANCE, seed=seed), theta)
        return Glimpse(self._merit(fits.loss.tolist(), len(form.constants)), (form, fits.theta))

    def second_look(self, glimpse: Glimpse) -> tuple[float, Values]:
        """Converge, with each group starting from the others' constants too."""
        form, theta = glimpse.state
        fits = fit(Model(form), self.sample, SETTLE, theta)
        values = dict(zip(form.constants, fits.theta.T, strict=True))
        return self._merit(fits.loss.tolist(), len(form.constants)), values

    def _merit(self, losses: list[float], constants: int) -> float:
        """A group that fails counts as the others do, so that a few failures never drop a form."""
        fits = [
            (size, size - constants, max(loss / total, EXACT))
            for loss, total, size in zip(losses, self.totals, self.sizes, strict=True)
            if loss < math.inf and size > constants
        ]
        if not fits:
            return -math.inf
        typical = math.exp(sum([math.log(left / free) for _, free, left in fits]) / len(fits))
        nats = -0.5 * sum([size * math.log((left + 2 * typical) / (free + 2)) for size, free, left in fits])
        return nats * sum(self.sizes) / sum([size for size, _, _ in fits]) - constants * len(self.sizes)


class TrialScreen:
    """The scorer itself on two groups, for objectives that least squares cannot stand in for."""

    slack, resolution = 1e-300, 0.0

    def __init__(self, evaluator: Evaluator):
        self.groups = np.unique([0, len(evaluator.dataset) // 2])
        self.evaluator = evaluator.on(evaluator.dataset.take(self.groups))

    def look(self, form: Form, starts: Values, seed: int, deadline: float) -> Glimpse:
        trial = self.evaluator.evaluate(form, replace(TRIAL, seed=seed, deadline=deadline))
        merit = -math.inf if trial.failed.all() else float(np.nanmean(trial.scores))
        return Glimpse(merit, dict(zip(form.constants, trial.theta.T, strict=True)))

    def second_look(self, glimpse: Glimpse) -> tuple[float, Values]:
        return glimpse.merit, glimpse.state
