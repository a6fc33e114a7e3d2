"""One form, ready for the compiled solver: the only caller of the kernels."""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numba.core import event

from wheeler.fitting.effort import REFINE, Effort
from wheeler.fitting.fits import Fits
from wheeler.fitting.kernels import solver
from wheeler.fitting.kernels.machine import this_threads_machine
from wheeler.fitting.rows import Rows
from wheeler.fitting.starts import start_rules
from wheeler.fitting.tape import Tape
from wheeler.forms import Array, Form, Node, parse
from wheeler.models.model import Model
from wheeler.models.sample import Sample

_CHUNK_ROWS = 16_384  # Threads take groups in chunks of about this size, however many threads there are.


class Pass(NamedTuple):
    """What the solver does for each group, in one pass over them."""

    attempts: int = 0  # Descents from drawn starts.
    probes: int = 6  # Draws tried before each, per constant drawn.
    steps: int = 30  # Of each descent.
    rows: int = 128  # Those descents see at most so many rows of a group.
    final_steps: int = 0  # Of a last descent on all rows, which also gives the normal equations.
    choose_branch: int = 0  # Whether to choose among constants that give the same curve.
    tolerance: float = 1e-5
    drawing: int = 2**31  # Groups after so many make do with their own start and what is lent.


class Problem:
    """A model as the solver takes it: with the linear constants first, and each group scaled to unit size."""

    def __init__(self, model: Model, effort: Effort):
        assert isinstance(model.form, Form)
        self.model, self.form, self.effort, self._passes = model, model.form, effort, 0
        tape, self.code, self.rules = _flattened(
            self.form.graph, self.form.inputs, (*model.bounds, *model.fixed)
        )
        self.order = [self.form.constants.index(name) for name in tape.order]  # Their places in the form.
        self.nonlinear = len(tape.order) - len(tape.linear) - len(model.fixed)  # So many are searched for.

    def solve(
        self, rows: Rows, work: Pass, starts: Array | None = None, donors: Array | None = None
    ) -> Array:
        """A row of results per group; see `kernels.solver`. NaN in `starts` stands for a draw."""
        size, effort = len(self.order), self.effort
        results = np.zeros((len(rows), solver.THETA + size + (size + 1) ** 2 * bool(work.final_steps)))
        own = np.empty((0, size)) if starts is None else np.ascontiguousarray(starts)
        lent = np.empty((0, size)) if donors is None else np.ascontiguousarray(donors)
        seed, self._passes = (effort.seed + self._passes) % 2**31, self._passes + 1

        def run(part: slice) -> None:
            limits = np.empty((0, 2, size))
            if self.model.bounds or self.model.fixed:
                limits = self.model.limits(rows.groups[part]).take(self.order, axis=2)
            solver.solve(
                this_threads_machine(),
                *(self.code, self.rules, limits, rows.columns, rows.spans[part], own[part], lent),
                *(tuple(work), seed, effort.forbid_poles, results[part]),
            )

        if rows.columns.shape[1] <= _CHUNK_ROWS:
            run(slice(None))
            return results
        cuts = [0, *np.flatnonzero(np.diff(np.cumsum(rows.sizes) // _CHUNK_ROWS)) + 1, len(rows)]
        parts = map(slice, cuts, cuts[1:])
        if effort.jobs == 1 or len(cuts) == 2:
            list(map(run, parts))
        else:
            with ThreadPoolExecutor(effort.jobs) as pool:
                list(pool.map(run, parts))
        return results

    @np.errstate(all="ignore")
    def fits(self, results: Array, rows: Rows) -> Fits:
        """The solver's results, in the form's order and the data's units."""
        size = len(self.order)
        back = np.array([*map(self.order.index, range(size)), size])  # The residuals come last.
        loss, gram = results[:, solver.LOSS], results[:, solver.THETA + size :]
        if gram.size:
            gram = gram[:, back[:, None] * (size + 1) + back] * rows.scale[:, None, None]
        return Fits(
            theta=results[:, solver.THETA + back[:-1]],
            loss=loss * rows.scale,
            gram=gram,
            observations=rows.sizes,
            kurtosis=results[:, solver.KURTOSIS],
            converged=results[:, solver.CONVERGED] > 0,
            pole=results[:, solver.POLE] > 0,
            unfinished=np.zeros(len(rows), bool),
            pressed=np.full(len(rows), -1),
            overflowed=np.zeros(len(rows), bool),
            units=np.ones((len(rows), size)),
        )


@lru_cache(maxsize=256)
def _flattened(graph: Node, inputs: tuple[str, ...], limited: tuple[str, ...]) -> tuple[Tape, Array, Array]:
    """A form is often fitted many times over: group by group, or with new weights."""
    tape = Tape(graph, inputs, limited)
    code, rules = (
        np.array(each, dtype=float).reshape(-1, 6) for each in (tape.code, start_rules(graph, tape))
    )
    return tape, code, rules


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
    rows = Rows.of(Sample.single(np.ones((1, 0)), np.ones(1)))
    with event.install_listener("numba:compile", _CompilationNotice()):
        Problem(Model(parse("a")), REFINE).solve(rows, Pass())
