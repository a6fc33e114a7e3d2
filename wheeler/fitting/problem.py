"""One form, ready for the compiled solver: the only caller of the kernels."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np
from numba.core import event

from wheeler.fitting.kernels import solver
from wheeler.fitting.kernels.machine import this_threads_machine
from wheeler.fitting.rows import Indices, Rows
from wheeler.fitting.starts import start_rules
from wheeler.fitting.tape import Tape
from wheeler.forms import Array, Node, parse

Bounds = Mapping[str, tuple[float, float]]

_CHUNK_ROWS = 16_384  # Threads take groups in chunks of about this size, however many threads there are.


class Effort(NamedTuple):
    attempts: int = 0  # Descents from drawn starts.
    probes: int = 6  # Draws tried before each, per constant drawn.
    steps: int = 30
    sample: int = 128  # The search sees at most so many rows of a group.
    polish: int = (
        0  # Steps of a last descent on all rows, which also gives the normal equations and the flags.
    )
    usual: int = 0  # Whether to choose among constants that give the same curve.
    tolerance: float = 1e-5
    drawing: int = 2**31  # Groups after so many make do with their own start and what is lent.


class Problem:
    """Arrays of constants that go in or come out are in `order`, and losses are on the rows' unit scale."""

    def __init__(
        self, graph: Node, inputs: Sequence[str], bounds: Bounds | None = None, forbid_poles: bool = False
    ):
        tape = Tape(graph, inputs, bounds or ())
        self.order = tape.order
        held = sum(low == high for low, high in bounds.values()) if bounds else 0
        self.nonlinear = len(tape.order) - len(tape.linear) - held  # How many constants are searched for.
        self.forbid_poles = forbid_poles
        self.code = np.array(tape.code, dtype=float).reshape(-1, 6)
        self.rules = np.array(start_rules(graph, tape), dtype=float).reshape(-1, 6)
        self.bounds = np.empty((2, len(self.order)))
        self.bounds[0], self.bounds[1] = -np.inf, np.inf
        for name, span in (bounds or {}).items():
            self.bounds[:, self.order.index(name)] = span
        self._none = np.empty((0, len(self.order)))

    def places(self, names: Sequence[str]) -> tuple[Indices, Indices]:
        """The columns of a result that hold theta, and the normal equations, for constants in this order."""
        size = len(self.order)
        back = np.array([*map(self.order.index, names), size])  # The residuals come last.
        return solver.THETA + back[:-1], solver.THETA + size + back[:, None] * (size + 1) + back

    def solve(
        self,
        rows: Rows,
        effort: Effort,
        starts: Array | None = None,
        donors: Array | None = None,
        seed: int = 0,
        jobs: int = 1,
    ) -> Array:
        """A row of results per group; see `kernels.solver`. NaN in `starts` stands for a draw."""
        size = len(self.order)
        results = np.zeros((len(rows), solver.THETA + size + (size + 1) ** 2 * bool(effort.polish)))
        own = self._none if starts is None else np.ascontiguousarray(starts)
        lent = self._none if donors is None else np.ascontiguousarray(donors)

        def run(part: slice) -> None:
            solver.solve(
                this_threads_machine(),
                *(self.code, self.rules, self.bounds, rows.columns, rows.spans[part], own[part], lent),
                *(tuple(effort), seed % 2**31, self.forbid_poles, results[part]),
            )

        if rows.columns.shape[1] <= _CHUNK_ROWS:
            run(slice(None))
            return results
        cuts = [0, *np.flatnonzero(np.diff(np.cumsum(rows.sizes) // _CHUNK_ROWS)) + 1, len(rows)]
        parts = map(slice, cuts, cuts[1:])
        if jobs == 1 or len(cuts) == 2:
            list(map(run, parts))
        else:
            with ThreadPoolExecutor(jobs) as pool:
                list(pool.map(run, parts))
        return results


class _CompilationNotice(event.Listener):
    said = False

    def on_start(self, _: event.Event) -> None:
        if not self.said:
            self.said = True
            logging.getLogger("wheeler").warning(
                "Compiling the fitting engine. This happens once, and takes some seconds."
            )

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def prepare() -> None:
    """Load the kernels, compiling them on first use."""
    rows = Rows.pack(np.ones((1, 0)), np.ones(1), np.array([0, 1]))
    with event.install_listener("numba:compile", _CompilationNotice()):
        Problem(parse("a").graph, ()).solve(rows, Effort())
