"""Brings all groups to one branch, so that a constant means the same in each.

One well determined group picks among its twins. Each twin that it passed over differs from its choice in
some *mark*: the sign of a constant, or the order of two. A group with other marks moves to its own twin.
"""

from itertools import combinations

import numpy as np

from wheeler.fitting.kernels.solver import LOSS
from wheeler.fitting.problem import Pass, Problem
from wheeler.fitting.rows import Rows
from wheeler.fitting.twins import TwinFinder, same
from wheeler.forms import Array
from wheeler.forms.graph import is_negative, walk
from wheeler.models.sample import Mask

_ROUNDS = 4  # Three like terms or more take several exchanges to put in order.


@np.errstate(all="ignore")
def align_branches(problem: Problem, rows: Rows, results: Array, finish: Pass) -> None:
    """Move every group to the chosen branch, changing the solver's results in place."""
    finder, theta = TwinFinder(problem, rows, len(rows)), results[:, problem.theta]
    if not len(leaders := finder.well_determined(results)):
        return
    chosen = theta[leaders[0]]
    # A group of each pattern of signs lends its constants, since it may be on another branch.
    is_flipped = (chosen * theta[:256] < 0)[:, finder.searched]
    patterns = is_flipped @ 2.0 ** np.arange(len(finder.searched))
    lent = theta[np.unique(patterns, return_index=True)[1][1:5]]
    for _ in range(_ROUNDS):
        twins, moves = finder.twins(leaders[0], chosen, finish.rows, lent)
        if len(twins) == 1:
            return
        marks = _marks(finder, twins, results)
        chosen = twins[best := _preferred(finder, twins, marks)]
        if best == 0:
            break
    wanted, weights = _shows(chosen, marks), 0.5 ** np.arange(len(marks))

    def distance(values: Array) -> Array:
        """From the chosen branch. Requirements count most, and then each mark more than all that follow."""
        return (_shows(values, marks) != wanted) @ weights + 2 * ~problem.holds(values)

    polish = finish._replace(rows=2**31, choose_branch=0, alone=1)
    astray = np.flatnonzero((distance(theta) > 0) & np.isfinite(results[:, LOSS]))
    for tried in (moves, finder.moves):  # What served the leader comes first, since it is far cheaper.
        moving = astray = astray[distance(theta[astray]) > 0]
        for _ in range(_ROUNDS):
            if not len(moving := moving[distance(theta[moving]) > 0]):
                break
            found = finder.equal_fits(moving, theta[moving], tried, 2**31, chosen[None])
            distances = np.where(np.isnan(found[..., 0]), np.inf, distance(found))
            best = (distances + 1e-6 * _negatives(finder, found)).argmin(axis=1)
            nearer = distances[np.arange(len(best)), best] < distance(theta[moving])
            moving, starts = moving[nearer], found[nearer, best[nearer]]
            results[moving] = problem.solve(rows[moving], polish, starts)


def _shows(theta: Array, marks: Array) -> Mask:
    """Which marks each theta has. A mark is a weight for each constant, and a threshold for their sum."""
    return theta @ marks[:, :-1].T > marks[:, -1]


def _marks(finder: TwinFinder, twins: Array, results: Array) -> Array:
    """For each twin, the mark that tells it most surely from the first in all groups. The surest leads."""
    own, unit, problem = twins[0], np.eye(twins.shape[1], twins.shape[1] + 1), finder.problem
    usable = [j for j in finder.searched if not finder.is_phase[j]]
    some = results[:: 1 + len(results) // 64]
    errors = np.sqrt((some[:, LOSS, None] + 1e-20) / problem.diagonal(some)).clip(max=1e300)

    def sureness(mark: Array) -> float:
        margins = np.abs(some[:, problem.theta] @ mark[:-1] - mark[-1]) / (errors @ np.abs(mark[:-1]))
        return np.sort(np.nan_to_num(margins))[len(margins) // 4]

    marks = {}
    for twin in twins[1:]:
        changed = [j for j in usable if not same(twin[j], own[j])]
        moved = [j for j in changed if same(twin[j], own[changed]).any()]
        options = [unit[j] - unit[i] for i, j in combinations(moved, 2)]
        options += [unit[j] for j in changed if j not in moved]
        options = [mark for mark in options if (own @ mark[:-1] > 0) != (twin @ mark[:-1] > 0)]
        # Failing those, as where b and 1/b are twins, the side of the value that is its own twin.
        middles = np.sign(own) * np.sqrt(np.abs(own * twin))
        options = options or [np.append(unit[j, :-1], middles[j]) for j in changed[:1]]
        if options:
            mark = max(options, key=sureness) if len(options) > 1 else options[0]
            marks[mark[:-1].tobytes()] = mark
    return np.array(sorted(marks.values(), key=sureness, reverse=True)).reshape(-1, unit.shape[1])


def _preferred(finder: TwinFinder, twins: Array, marks: Array) -> int:
    """The twin to choose: by requirements, starts, positive constants and differences, and rising order."""
    problem, wishes = finder.problem, finder.problem.wishes
    sums = [
        node for node in walk(problem.form.graph) if node.op == "add" and node.constants and not node.varies
    ]
    differences = [node for node in sums if any(map(is_negative, node.args))]
    below_zero = np.zeros(len(twins))
    for node in differences:
        below_zero += problem.evaluate(node, np.empty((0, 1, 1)), twins)[:, 0] < 0
    from_starts = np.zeros(len(twins))
    for j in np.flatnonzero(np.isfinite(wishes) & ~finder.is_phase):
        ratios = twins[:, j] / wishes[j]
        gaps = np.abs(np.log(ratios) if (ratios > 0).all() and wishes[j] else twins[:, j] - wishes[j])
        from_starts += gaps / max(gaps.max(), 1e-300)
    keys = ~problem.holds(twins), from_starts.round(2), _negatives(finder, twins), below_zero
    return int(np.lexsort([*~_shows(twins, marks).T[::-1], *keys[::-1]])[0])


def _negatives(finder: TwinFinder, theta: Array) -> Array:
    """How many constants are negative. A linear one counts for less, since it may just mean a fall."""
    weights = np.full(theta.shape[-1], 0.01)
    weights[finder.searched] = 1.0
    return (theta < 0) @ (weights * ~finder.is_phase)
