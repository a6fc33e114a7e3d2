"""Twins: other constants that give the same curve. They are found by trial, so any symmetry will do."""

from itertools import combinations

import numpy as np

from wheeler.fitting.kernels.solver import LOSS
from wheeler.fitting.misfit import unexplained
from wheeler.fitting.problem import Pass, Problem
from wheeler.fitting.rows import Rows
from wheeler.fitting.sweep import eliminate
from wheeler.forms import Array
from wheeler.models.sample import Indices, Mask

_FEW_GROUPS = 32  # Among more, some land on each branch by themselves, and lend it to the one in question.


def same(first: Array, second: Array) -> Mask:
    return np.abs(first - second) <= 1e-3 * np.abs(first + second)


def _moves(size: int, searched: list[int], draws: int) -> Array:
    """Matrices to multiply theta by. The first changes nothing, and NaN asks for a random draw."""
    identity = np.eye(size)
    exchanges = []
    for length in (3, 2, 1):
        for i, j in combinations(range(len(searched) - length + 1), 2):
            if i + length <= j:
                one, other, order = searched[i : i + length], searched[j : j + length], np.arange(size)
                order[one + other] = other + one
                exchanges.append(identity[order])
    flips = [identity - 2 * np.diag(identity[j]) for j in searched]
    pairs = [one @ other for one, other in combinations(flips[:6], 2)]
    # Some draws keep one constant with its sign flipped, which holds them away from the known branch.
    random = [np.where(identity[j][:, None], -identity, np.nan) for j in searched] + [identity * np.nan] * 2
    return np.array([identity, *exchanges, *flips, *pairs, *random * draws])


class TwinFinder:
    """Descends from a group's constants with a sign flipped or some exchanged, and from random starts."""

    def __init__(self, problem: Problem, rows: Rows, groups: int):
        """`rows` are some or all of a fit's `groups`."""
        self.problem, self.rows = problem.reseeded(), rows
        names, linear = problem.names, problem.plan.tape.linear
        self.free = [j for j, name in enumerate(names) if name not in problem.model.fixed]
        self.searched = [j for j in self.free if names[j] not in linear]
        self.is_phase = np.array([name in problem.plan.phases for name in names])
        self.moves = _moves(len(names), self.searched, draws=4 if groups <= _FEW_GROUPS else 1)

    def well_determined(self, results: Array) -> Indices:
        """Some of the best fitted groups that have no redundant constant, and so finitely many twins."""
        shares = np.where(self.rows.sizes > len(self.free), unexplained(results, self.rows), np.inf)
        best = np.argsort(np.float32(np.maximum(shares, 1e-18)), kind="stable")[:8]
        size = len(self.problem.names) + 1
        gram = results[best, self.problem.theta.stop :].reshape(-1, size, size)
        return best[np.isfinite(shares[best]) & ~eliminate(gram, self.free)[1].any(axis=1)]

    def equal_fits(self, groups: Indices, theta: Array, moves: Array, seen: int, lent: Array) -> Array:
        """Where each move, and then each lent theta, leads each group, or NaN if the loss there differs."""
        starts = np.einsum("mij,gj->gmi", moves, theta)
        starts = np.concatenate([starts, np.broadcast_to(lent, (len(groups), *lent.shape))], axis=1)
        work = Pass(steps=60, rows=seen, tolerance=1e-10, alone=1)
        found = self.problem.solve(self.rows[groups.repeat(starts.shape[1])], work, np.concatenate(starts))
        loss = found[:, LOSS].reshape(len(groups), -1, 1)
        equal = np.isclose(loss, loss[:, :1], rtol=1e-6, atol=1e-17) & np.isfinite(loss)
        return np.where(equal, found[:, self.problem.theta].reshape(starts.shape), np.nan)

    @np.errstate(all="ignore")
    def twins(self, group: int, theta: Array, seen: int, lent: Array) -> tuple[Array, Array]:
        """Theta and its twins, and the moves that led to them. An alias, equal only on the rows, is none."""
        [found] = self.equal_fits(np.array([group]), theta[None], self.moves, seen, lent)
        differs = np.isfinite(found[:, 0]) & ~same(found, found[0]).all(axis=1)
        if differs.any() and self.problem.plan.frequencies:
            first, count = self.rows.spans[group]
            X = self.rows.columns[:-2, None, first : first + min(count, 256)]
            between = X[..., 1:] + 0.381966 * (X[..., :-1] - X[..., 1:])
            curves = np.nan_to_num(self.problem.evaluate(self.problem.form.graph, between, found))
            differs &= np.abs(curves - curves[0]).max(axis=1) <= 1e-3 * np.ptp(curves[0])
        differs[0] = True
        return found[differs], self.moves[differs[: len(self.moves)]]
