"""One form, ready for the compiled solver."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numba.core import event

from wheeler.fitting.effort import REFINE, Effort
from wheeler.fitting.fits import Fits
from wheeler.fitting.kernels import solver
from wheeler.fitting.kernels.machine import this_threads_machine
from wheeler.fitting.rows import Rows
from wheeler.fitting.starts import StartPlan
from wheeler.fitting.tape import Tape
from wheeler.forms import Array, Form, Node, evaluate, parse
from wheeler.forms.graph import operands
from wheeler.forms.parser import MAX_CONSTANTS
from wheeler.models.model import Model
from wheeler.models.sample import Indices, Mask, Sample

_CHUNK_ROWS = 16_384  # Threads take groups in chunks of about this size, however many threads there are.
_NO_WISHES = np.full(MAX_CONSTANTS, np.nan)


class Pass(NamedTuple):
    """What the solver does for each group, in one pass over them."""

    attempts: int = 0  # Descents from drawn starts.
    probes: int = 6  # Draws tried before each, per constant drawn.
    steps: int = 30  # Of each descent.
    rows: int = 128  # Those descents see at most so many rows of a group.
    final_steps: int = 0  # Of a last descent on all rows, which also gives the normal equations.
    # If that is -1 there is no search at all, but only the normal equations at the start.
    choose_branch: int = 0  # Whether to choose among constants that give the same curve.
    tolerance: float = 1e-5
    drawing: int = 2**31  # Groups after so many make do with their own start and what is lent.
    reach: float = 0.0  # If not 0, a scan, with frequencies up to so many times what evenly spaced rows show.
    alone: int = 0  # Whether each group has its own start and no more, so that one may be listed many times.
    nudging: int = 0  # Whether all of a scan's draws are near the best so far, and not one in four.


class Problem:
    """A model as the solver takes it: with the linear constants first, and each group scaled to unit size."""

    def __init__(self, model: Model, effort: Effort, wishes: Array | None = None):
        """`wishes` are values, or NaN, whose signs and phases are to be preferred among equal fits."""
        assert isinstance(model.form, Form)
        self.model, self.form, self.effort, self._passes = model, model.form, effort, 0
        self.plan, self.code, self.rules = flattened(
            self.form.graph, self.form.inputs, (*model.bounds, *model.fixed), model.penalties
        )
        tape = self.plan.tape
        self.names, self.theta = tape.order, slice(solver.THETA, solver.THETA + len(tape.order))
        self.order = [self.form.constants.index(name) for name in tape.order]  # Their places in the form.
        self.nonlinear = len(tape.order) - len(tape.linear) - len(model.fixed)  # So many are searched for.
        self.wishes = _NO_WISHES[: len(self.order)] if wishes is None else wishes[self.order]

    def reseeded(self) -> "Problem":
        """The same problem, with draws that owe nothing to the user's seed."""
        return Problem(self.model, replace(self.effort, seed=0), self.wishes[self._back[:-1]])

    @cached_property
    def amplitudes(self) -> set[str]:
        """The constants that multiply a wave whose frequency is searched for."""
        searched = self.plan.frequencies.keys() - self.model.fixed.keys()
        waves = [term for term in operands(self.form.graph, "add") if searched & set(term.constants)]
        return {factor.value for term in waves for factor in term.args if factor.op == "constant"}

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
                *(self.wishes, tuple(work), seed, effort.forbid_poles, results[part]),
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
    def evaluate(self, node: Node, columns: Array, theta: Array) -> Array:
        """A part of the form, on columns of shape (inputs, groups, rows), with a theta for each group."""
        inputs = dict(zip(self.form.inputs, columns, strict=False))
        return evaluate(node, inputs | dict(zip(self.names, theta.T[..., None], strict=True)))

    def holds(self, theta: Array) -> Mask:
        """Whether the model's requirements are met, by constants in the solver's order."""
        return self.model.holds(theta[..., self._back[:-1]])

    @cached_property
    def _back(self) -> Indices:
        """From the solver's order to the form's. The residuals come last."""
        size = len(self.order)
        return np.array([*map(self.order.index, range(size)), size])

    def gram(self, results: Array) -> Array:
        """The normal equations, in the form's order."""
        return results.take(self.theta.stop + self._back[:, None] * len(self._back) + self._back, axis=1)

    def diagonal(self, results: Array) -> Array:
        """Of the normal equations: for each constant, the sum of its squared derivatives."""
        return results[:, self.theta.stop : -1 : len(self.order) + 2]

    @np.errstate(all="ignore")
    def fits(self, results: Array, rows: Rows) -> Fits:
        """The solver's results, in the form's order and the data's units."""
        return Fits(
            theta=results[:, self.theta].take(self._back[:-1], axis=1),
            loss=results[:, solver.LOSS] * rows.scale,
            gram=self.gram(results) * rows.scale[:, None, None],
            observations=rows.sizes,
            kurtosis=results[:, solver.KURTOSIS],
            converged=results[:, solver.CONVERGED] > 0,
            pole=results[:, solver.POLE] > 0,
            unfinished=np.zeros(len(rows), bool),
            pressed=np.full(len(rows), -1),
            overflowed=np.zeros(len(rows), bool),
            units=np.ones((len(rows), len(self.order))),
        )


@lru_cache(maxsize=256)
def flattened(
    graph: Node, inputs: tuple[str, ...], limited: tuple[str, ...] = (), penalties: tuple[Node, ...] = ()
) -> tuple[StartPlan, Array, Array]:
    """A form is often fitted many times over: group by group, or with new weights."""
    tape = Tape(graph, inputs, limited, penalties)
    plan = StartPlan(graph, tape)
    return plan, np.array(tape.code, float).reshape(-1, 6), np.array(plan.rules, float).reshape(-1, 7)


class CompilationNotice(event.Listener):
    def __init__(self, subject: str):
        self.subject, self.said = subject, False

    def on_start(self, _: event.Event) -> None:
        if not self.said:
            self.said = True
            logging.getLogger("wheeler").warning(
                "Compiling the %s. This happens once, and takes some seconds.", self.subject
            )

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def prepare() -> None:
    """Load the kernels, compiling them on first use."""
    rows = Rows.of(Sample.single(np.ones((1, 0)), np.ones(1)))
    with event.install_listener("numba:compile", CompilationNotice("fitting engine")):
        Problem(Model(parse("a")), REFINE).solve(rows, Pass())
