"""A cheap first look at a form: a short fit on a few groups."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from wheeler.evaluation.evaluator import Evaluator
from wheeler.evaluation.squares import is_flat
from wheeler.fitting.engine import Strategy
from wheeler.fitting.kernels.solver import LOSS, THETA
from wheeler.fitting.problem import Effort, Problem
from wheeler.fitting.rows import Indices, Rows
from wheeler.forms import Form
from wheeler.inference.merit import EXACT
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
    rows = evaluator.screen_rows
    return TrialScreen(evaluator) if rows is None else SquaresScreen(rows)


class SquaresScreen:
    """Least squares on the engine. Its merit is roughly nats of fit, less the price of the constants."""

    slack, resolution = 1.0, 0.01

    def __init__(self, rows: Rows):
        telling = np.flatnonzero(~is_flat(rows.total, rows.scale) & (rows.sizes >= np.median(rows.sizes)))
        telling = telling if len(telling) else np.arange(len(rows))
        count = np.clip(math.ceil(_ROWS / rows.sizes[telling].mean()), _FEWEST_GROUPS, _MOST_GROUPS)
        self.groups = telling[np.linspace(0, len(telling) - 1, min(count, len(telling))).astype(int)]
        self.rows, self.all_groups = rows[self.groups], len(rows)
        self.sample = 256 if len(self.groups) < 3 else 64 if self.rows.sizes.min() <= 64 else 128
        self.sizes = np.minimum(self.rows.sizes, self.sample).tolist()
        self.totals = np.maximum(self.rows.total / self.rows.scale, 1e-6).tolist()
        # A lone group has none to lend it constants, so it draws more by itself.
        self.draws = max(1, 2 // len(self.groups))
        self.quick = Effort(self.draws, probes=4, steps=12, sample=self.sample, tolerance=1e-3, drawing=2)

    def look(self, form: Form, starts: Values, seed: int, deadline: float) -> Glimpse:
        problem = Problem(form.graph, form.inputs, forbid_poles=True)
        if starts:
            theta = np.full((self.all_groups, len(problem.order)), np.nan)
            for column, name in enumerate(problem.order):
                if name in starts:
                    theta[:, column] = starts[name]
            theta = theta[self.groups]
            results = problem.solve(self.rows, self.quick, theta, seed=seed)
        else:
            effort = Effort(attempts=2 * problem.nonlinear * self.draws, sample=self.sample)
            results = problem.solve(self.rows, effort, seed=seed)
        return Glimpse(
            self._merit(results[:, LOSS].tolist(), len(problem.order)), (problem, results[:, THETA:])
        )

    def second_look(self, glimpse: Glimpse) -> tuple[float, Values]:
        """Converge, with each group starting from the others' constants too."""
        problem, theta = glimpse.state
        effort = Effort(sample=self.sample, steps=40, tolerance=1e-7, usual=1)
        results = problem.solve(self.rows, effort, theta, theta[~np.isnan(theta).any(axis=1)])
        values = dict(zip(problem.order, results[:, THETA:].T, strict=True))
        return self._merit(results[:, LOSS].tolist(), len(problem.order)), values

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
        trial = self.evaluator.evaluate(form, Strategy(0.1, forbid_poles=True, seed=seed, deadline=deadline))
        merit = -math.inf if trial.failed.all() else float(np.nanmean(trial.scores))
        return Glimpse(merit, dict(zip(form.constants, trial.theta.T, strict=True)))

    def second_look(self, glimpse: Glimpse) -> tuple[float, Values]:
        return glimpse.merit, glimpse.state
