"""Rough fits of many forms that differ in one piece, none of which is ever built.

To build, simplify and flatten a form costs more than to fit it. So a *host*, a form with a slot in it, is
flattened once, as is each piece, and their tapes are spliced.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wheeler.fitting.effort import Effort
from wheeler.fitting.kernels import solver
from wheeler.fitting.kernels.machine import this_threads_machine
from wheeler.fitting.problem import Pass, flattened
from wheeler.fitting.rows import Rows
from wheeler.fitting.tape import FIXED, SLOT, Op
from wheeler.forms import Array, Node
from wheeler.models.sample import Indices

_IDLE = Op.number, 0, -1, 0, FIXED, 0.0  # Pads a tape. It is run once for each group.
_IN_A_RULE = [0, 2, 3, 6]  # The fields that hold registers.


class Pieces(NamedTuple):
    """The tapes and start rules of pieces with equally many constants, padded to one length."""

    nodes: tuple[Node, ...]
    code: Array  # (pieces, instructions, 6)
    rules: Array  # (pieces, constants, 7)


@lru_cache(maxsize=256)
def stacked(pieces: tuple[Node, ...], inputs: tuple[str, ...]) -> list[Pieces]:
    """One stack for each number of constants. No piece may have a gain, or use a constant twice."""
    stacks = []
    for count in sorted({len(piece.constants) for piece in pieces}):
        nodes = tuple(piece for piece in pieces if len(piece.constants) == count)
        tapes = [flattened(piece, inputs, piece.constants)[1:] for piece in nodes]
        length = max(len(code) for code, _ in tapes)
        padded = [_with_gap(code, rules, count, length - len(code)) for code, rules in tapes]
        stacks.append(Pieces(nodes, *map(np.array, zip(*padded, strict=True))))
    return stacks


class Spliced:
    """A host, which is more than its slot, with each of some pieces. Its constants come before a piece's."""

    def __init__(self, host: Node, pieces: Pieces, inputs: tuple[str, ...]):
        plan, code, rules = flattened(host, (SLOT, *inputs))
        self.host, self.pieces, self.names = host, pieces.nodes, plan.tape.order
        self.linear = len(plan.tape.linear)  # So many, the first, need no start.
        own, (count, length, _) = len(self.names), pieces.code.shape
        reads = code[:, 0] == Op.input
        slot = int(np.flatnonzero(reads & (code[:, 1] == 0))[0])
        code, rules = _with_gap(code, rules, own, length, output_for=slot)
        code[np.flatnonzero(reads) + length, 1] -= 1  # The slot is no column.
        code[slot + length] = _IDLE
        piece_code, piece_rules = _renumbered(pieces.code, pieces.rules, np.arange(length) + own)
        self._code = np.tile(code, (count, 1, 1))
        self._code[:, own : own + length] = piece_code
        self._rules = np.concatenate([piece_rules, np.tile(rules, (count, 1, 1))], axis=1)
        self.size = own + pieces.rules.shape[1]

    def fit(
        self, which: Sequence[int], rows: Rows, work: Pass, starts: Array, effort: Effort
    ) -> tuple[Array, Array]:
        """Constants and sums of squares, by piece and group. `starts` is alike, with NaN for a draw."""
        results = np.zeros((len(which), len(rows), solver.THETA + self.size))
        machine, limits, none = this_threads_machine(), np.empty((0, 2, self.size)), np.empty((0, self.size))
        rest = none, np.full(self.size, np.nan), tuple(work), effort.seed, effort.forbid_poles
        for index, own, result in zip(which, starts, results, strict=True):
            code, rules = self._code[index], self._rules[index]
            solver.solve(machine, code, rules, limits, rows.columns, rows.spans, own, *rest, result)
        return results[..., solver.THETA :], results[..., solver.LOSS] * rows.scale


def _with_gap(code: Array, rules: Array, at: int, length: int, output_for: int = -1) -> tuple[Array, Array]:
    """A tape with idle instructions put in. Those that read `output_for` read the last of them instead."""
    places = np.arange(len(code))
    places[at:] += length
    places[output_for : output_for + 1] = at + length - 1
    code, rules = _renumbered(code, rules, places)
    return np.concatenate([code[:at], np.tile(_IDLE, (length, 1)), code[at:]]), rules


def _renumbered(code: Array, rules: Array, places: Indices) -> tuple[Array, Array]:
    """With each register moved to its new place."""
    places, code, rules = np.append(places, -1), code.copy(), rules.copy()
    op, fields = code[..., 0], code[..., 1:4]
    # An input's first field is its column, and a guard's last says whether its zero may cancel.
    is_register = np.stack([op != Op.input, np.ones(op.shape, bool), op != Op.guard], axis=-1)
    fields[is_register] = places[fields[is_register].astype(int)]
    rules[..., _IN_A_RULE] = places[rules[..., _IN_A_RULE].astype(int)]
    return code, rules
