"""A cheap first look at a form: a short fit on a few groups."""

import math
from dataclasses import dataclass

import numpy as np

from wheeler.evaluation.squares import is_flat
from wheeler.fitting.kernels.solver import LOSS, THETA
from wheeler.fitting.problem import Effort, Problem
from wheeler.fitting.rows import Rows
from wheeler.forms import Array, Form
from wheeler.proposers.proposal import Values
from wheeler.runs.evidence import EXACT

_ROWS = 100  # Groups are added until they hold this many rows.
_FEWEST_GROUPS, _MOST_GROUPS = 3, 10


@dataclass(slots=True)
class Glimpse:
    merit: float  # Roughly nats of fit, less the price of the constants.
    problem: Problem
    theta: Array


class Screen:
    def __init__(self, rows: Rows):
        telling = np.flatnonzero(~is_flat(rows.total, rows.scale) & (rows.sizes >= np.median(rows.sizes)))
        telling = telling if len(telling) else np.arange(len(rows))
        count = np.clip(math.ceil(_ROWS / rows.sizes[telling].mean()), _FEWEST_GROUPS, _MOST_GROUPS)
        self.groups = telling[np.linspace(0, len(telling) - 1, min(count, len(telling))).astype(int)]
        self.rows = rows[self.groups]
        self.sample = 128 if len(self.groups) > 1 else 256
        self.sizes = np.minimum(self.rows.sizes, self.sample).tolist()
        self.totals = np.maximum(self.rows.total / self.rows.scale, 1e-6).tolist()
        # With one group there is none to lend it constants, so it tries more by itself.
        self.quick = Effort(
            attempts=max(1, 3 // len(self.groups)), probes=4, steps=15, sample=self.sample, tolerance=1e-4
        )

    def look(self, form: Form, starts: Values, seed: int, give_up: float = math.inf) -> Glimpse:
        problem = Problem(form.graph, form.inputs, forbid_poles=True)
        if starts:
            theta = np.full((len(self.sizes), len(problem.order)), np.nan)
            for column, name in enumerate(problem.order):
                if name in starts:
                    theta[:, column] = starts[name]
            results = problem.solve(self.rows, self.quick._replace(give_up=give_up), theta, seed=seed)
        else:
            effort = Effort(attempts=3 * problem.nonlinear * self.quick.attempts, sample=self.sample)
            results = problem.solve(self.rows, effort, seed=seed)
        return Glimpse(
            self._merit(results[:, LOSS].tolist(), len(problem.order)), problem, results[:, THETA:]
        )

    def second_look(self, glimpse: Glimpse) -> tuple[float, Values]:
        """Converge, with each group starting from the others' constants too."""
        problem = glimpse.problem
        effort = Effort(sample=self.sample, steps=60, tolerance=1e-7, usual=1)
        results = problem.solve(
            self.rows, effort, glimpse.theta, glimpse.theta[~np.isnan(glimpse.theta).any(axis=1)]
        )
        values = dict(zip(problem.order, results[:, THETA:].T, strict=True))
        return self._merit(results[:, LOSS].tolist(), len(problem.order)), values

    def _merit(self, losses: list[float], constants: int) -> float:
        """A group that fails counts as the others do, so that a few failures never drop a form."""
        fits = [
            (size, max(size - constants, 0), max(loss / total, EXACT))
            for loss, total, size in zip(losses, self.totals, self.sizes, strict=True)
            if loss < math.inf and size > constants
        ]
        if not fits:
            return -math.inf
        typical = math.exp(sum([math.log(left / free) for _, free, left in fits]) / len(fits))
        nats = -0.5 * sum([size * math.log((left + 2 * typical) / (free + 2)) for size, free, left in fits])
        return nats * sum(self.sizes) / sum([size for size, _, _ in fits]) - constants * len(self.sizes)
