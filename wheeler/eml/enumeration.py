"""Trees over {x, 1} that agree with a target at a few points, smallest first.

Small trees are tabulated, one for each distinct value. A larger one is solved from its root: if
goal = exp(left) - ln(right), either child determines the other. So every small tree is tried as the
smaller child, until the goal that remains is small enough to look up.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wheeler.eml.protocol import X_MAX, X_MIN

Values = NDArray[np.float64]  # (trees, probes)

# The ends catch a logarithm of a negative number. The irrational points between rule out coincidences.
PROBES = np.array([X_MIN, 0.8346268416740732, 1.3063778838630806, X_MAX])
TABLE_LEAVES = 10
_BATCH = 1 << 15  # Goals handled at once: few enough to stay in cache.
_ROUNDING = 1e-12  # A result this small beside its operands is zero.
_DROPPED_BITS = 22  # Of 52, so that values are told apart by their first nine digits.
_HASH_FACTORS = np.random.default_rng(0).integers(1 << 63, size=len(PROBES), dtype=np.uint64) * 2 + 1
_PREFIX_BITS = 24


@dataclass(frozen=True)
class _Level:
    """The trees of one size whose value no smaller tree has, sorted by fingerprint."""

    fingerprints: NDArray[np.uint64]
    values: Values
    children: NDArray[np.int32]  # (trees, 3): the left child's leaves and row, the right child's row.
    prefixes: NDArray[np.bool_]  # Which leading bits occur. Most goals fail this, and skip the search.

    @classmethod
    def of_distinct(cls, values: Values, children: NDArray[np.int32], smaller: list["_Level"]) -> "_Level":
        fingerprints, rows = np.unique(_fingerprints(values), return_index=True)
        new = np.ones(len(rows), dtype=bool)
        for level in smaller:
            new[level.look_up(fingerprints)[0]] = False
        prefixes = np.zeros(1 << _PREFIX_BITS, dtype=bool)
        prefixes[fingerprints[new] >> (64 - _PREFIX_BITS)] = True
        return cls(fingerprints[new], values[rows[new]], children[rows[new]], prefixes)

    def look_up(self, fingerprints: NDArray[np.uint64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Which of the fingerprints are here, and in which rows."""
        likely = np.flatnonzero(self.prefixes[fingerprints >> (64 - _PREFIX_BITS)])
        rows = np.searchsorted(self.fingerprints, fingerprints[likely]) % len(self.fingerprints)
        found = self.fingerprints[rows] == fingerprints[likely]
        return likely[found], rows[found]


class Trees:
    """Every real-valued tree, tabulated on demand up to `table_leaves` and searched beyond that."""

    def __init__(self, table_leaves: int = TABLE_LEAVES) -> None:
        self._table_leaves = table_leaves
        symbols = np.array([PROBES, np.ones_like(PROBES)])
        self._levels = [_Level.of_distinct(symbols, np.zeros((2, 3), dtype=np.int32), [])]

    def matching(self, target: Values, leaves: int) -> Iterator[str]:
        """Trees of this size that take the target's values at `PROBES`.

        A tree is left out if a smaller subtree would do in it, so ask for sizes in rising order.
        """
        return (tree for _, tree, _ in self._solve(target[None], leaves))

    def _solve(self, goals: Values, leaves: int) -> Iterator[tuple[int, str, Values]]:
        """The rows of the goals that can be met, each with a tree and that tree's own values."""
        if leaves <= self._table_leaves:
            level = self._level(leaves)
            for goal, row in zip(*level.look_up(_fingerprints(goals)), strict=True):
                yield goal, self._text(leaves, row), level.values[row]
            return
        for size in range(1, leaves // 2 + 1):
            step = max(1, _BATCH // len(self._level(size).values))
            for start, on_left in itertools.product(range(0, len(goals), step), (True, False)):
                for goal, tree, values in self._split(goals[start : start + step], leaves, size, on_left):
                    yield start + goal, tree, values

    def _split(
        self, goals: Values, leaves: int, size: int, on_left: bool
    ) -> Iterator[tuple[int, str, Values]]:
        """Solve with every tree of `size` leaves as the child on one side."""
        known = self._level(size).values
        pairs, wanted = _finite((_right_child if on_left else _left_child)(goals[:, None], known))
        for found, other, other_values in self._solve(wanted, leaves - size):
            goal, row = divmod(int(pairs[found]), len(known))
            children = [(self._text(size, row), known[row]), (other, other_values)]
            (left, left_values), (right, right_values) = children if on_left else children[::-1]
            values = _eml(left_values, right_values)
            # A goal that is tiny beside the known child is lost to rounding, so check the tree as a whole.
            if _fingerprints(values) == _fingerprints(goals[goal]):
                yield goal, f"eml({left}, {right})", values

    def _level(self, leaves: int) -> _Level:
        while len(self._levels) < leaves:
            values, children = [], []
            for size, (left, right) in enumerate(zip(self._levels, self._levels[::-1], strict=True), 1):
                pairs, joined = _finite(_eml(left.values[:, None], right.values))
                rows = np.divmod(pairs, len(right.values))
                values.append(joined)
                children.append(np.column_stack([np.full_like(pairs, size), *rows]).astype(np.int32))
            self._levels.append(_Level.of_distinct(np.vstack(values), np.vstack(children), self._levels))
        return self._levels[leaves - 1]

    def _text(self, leaves: int, row: int) -> str:
        level = self._level(leaves)
        if leaves == 1:
            return "1" if level.values[row, 0] == 1 else "x"
        size, left, right = level.children[row]
        return f"eml({self._text(size, left)}, {self._text(leaves - size, right)})"


@np.errstate(all="ignore")
def _eml(left: Values, right: Values) -> Values:
    return _difference(np.exp(left), np.log(right))


@np.errstate(all="ignore")
def _right_child(goal: Values, left: Values) -> Values:
    right = np.exp(np.exp(left) - goal)
    right[right == 0] = np.nan  # An underflow, not a value whose logarithm can be taken.
    return right


@np.errstate(all="ignore")
def _left_child(goal: Values, right: Values) -> Values:
    left = np.log(_difference(goal, -np.log(right)))
    left[np.abs(left) < _ROUNDING] = 0
    return left


def _difference(a: Values, b: Values) -> Values:
    """a - b, with cancellation giving zero: a residue of 1e-16 would pass for a positive number."""
    difference = a - b
    difference[np.abs(difference) < _ROUNDING * np.abs(a)] = 0
    return difference


def _finite(values: Values) -> tuple[NDArray[np.intp], Values]:
    """The flat positions and the values of the trees that are finite at every probe."""
    values = values.reshape(-1, len(PROBES))
    rows = np.flatnonzero(np.logical_and.reduce([np.isfinite(probe) for probe in values.T]))
    return rows, values.take(rows, axis=0)


def _fingerprints(values: Values) -> NDArray[np.uint64]:
    """A hash of each tree's rounded values."""
    bits = (values + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
    return ((bits + (1 << (_DROPPED_BITS - 1))) >> _DROPPED_BITS) @ _HASH_FACTORS
