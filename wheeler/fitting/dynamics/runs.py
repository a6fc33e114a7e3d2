"""A system and some rows, ready for the compiled integrator: the only caller of that kernel."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba.core import event

from wheeler.data.courses import COURSE, SERIES, TIME
from wheeler.fitting.dynamics import integrator
from wheeler.fitting.dynamics.methods import EXPLICIT, IMPLICIT
from wheeler.fitting.kernels.machine import this_threads_machine
from wheeler.fitting.problem import CompilationNotice
from wheeler.fitting.tape import Tape
from wheeler.forms import Array, Node
from wheeler.forms.graph import add, constant, input_names, substitute, walk
from wheeler.forms.operators import COMPARISONS
from wheeler.forms.system import System
from wheeler.models.sample import Indices, Sample

_local, _NOTICE = threading.local(), CompilationNotice("integrator")


class Accuracy(NamedTuple):
    tolerance: float  # The error allowed in one step, as a share of each state.
    steps: int  # A run that needs more than so many, for each 50 stops, is given up.


FINE, FAIR, ROUGH = Accuracy(1e-9, 4_000), Accuracy(1e-6, 1_000), Accuracy(1e-4, 200)
TIRELESS = Accuracy(FINE.tolerance, 1_000_000)  # For predictions, which may reach far beyond the last row.


@dataclass(frozen=True, eq=False)
class Runs:
    """Rows in bundles that each take one theta. A bundle has a run for each of its courses."""

    system: System
    knots: Array
    rows: Array  # As the kernel takes them: bundle by bundle, and run by run in order of time.
    order: Indices  # Their places among the rows that were given.
    runs: Indices
    offsets: Indices  # Each bundle's first run, and where the last one's end.
    units: Array  # By row.

    @classmethod
    def of(cls, system: System, X: Array, bundles: Indices, y: Array, weights: Array) -> "Runs":
        """`bundles` numbers each row's, from zero and with no gaps."""
        assert system.flow
        order = np.lexsort((X[:, TIME], X[:, COURSE], bundles))
        times, (series, courses) = X[order, TIME], X[order][:, [SERIES, COURSE]].astype(np.int64).T
        firsts = np.flatnonzero(np.diff(bundles[order], prepend=-1) | np.diff(courses, prepend=-1))
        knots, spans = system.flow.knots(system)
        runs = np.column_stack([firsts, [*firsts[1:], len(X)], spans[courses[firsts]], firsts])
        units, states = system.units_of(series), system.states
        parts = _flattened(system).measured
        state = [states.index(name) if name in states else -1 for name in system.measured]
        rows = np.column_stack(
            [times, parts[series], np.take(state, series), y[order] * units, weights[order] / units**2]
        )
        offsets = np.append(0, np.bincount(bundles[order][firsts]).cumsum())
        return cls(system, knots, rows, order, runs, offsets, units)

    def solved(self, theta: Array, accuracy: Accuracy, derivatives: bool) -> Array:
        """For every bundle, in the order of `rows`: values, and then derivatives. NaN where a run fails."""
        _, _, out = self._integrated(np.arange(len(theta)), theta, accuracy, 0.0, 1.0, derivatives)
        return out / self.units[:, None]

    def gram(
        self, bundles: Indices, theta: Array, accuracy: Accuracy, gain: float = 0.0, horizon: float = 1.0
    ) -> Array:
        """The normal equations of these bundles, which may repeat. NaN where a run fails."""
        gram = np.zeros((len(theta), theta.shape[1] + 1, theta.shape[1] + 1))
        runs, owners, out = self._integrated(bundles, theta, accuracy, gain, horizon, derivatives=True)
        integrator.add_products(self.rows, runs, owners, out, gram)
        return gram

    def _integrated(
        self,
        bundles: Indices,
        theta: Array,
        accuracy: Accuracy,
        gain: float,
        horizon: float,
        derivatives: bool,
    ) -> tuple[Indices, Indices, Array]:
        counts = self.offsets[bundles + 1] - self.offsets[bundles]
        owners = np.arange(len(bundles)).repeat(counts)
        runs = self.runs[np.arange(len(owners)) + (self.offsets[bundles] - counts.cumsum() + counts)[owners]]
        firsts = runs[:, integrator.FIRST_ROW]
        sizes = np.ceil(horizon * (runs[:, integrator.LAST_ROW] - firsts)).astype(np.int64)
        runs[:, integrator.LAST_ROW] = firsts + sizes
        runs[:, integrator.PLACE] = sizes.cumsum() - sizes
        out = self._run(runs, theta[owners], accuracy, gain, derivatives)
        # A tape cannot tell how a jump in a rate moves, so differences stand in for those derivatives.
        for j in _flattened(self.system).switching if derivatives else ():
            shift = np.zeros((len(runs), theta.shape[1]))
            shift[:, j] = accuracy.tolerance**0.4 * np.where(theta[owners, j], theta[owners, j], 1.0)
            up, down = (
                self._run(runs, theta[owners] + each, accuracy, gain, False) for each in (shift, -shift)
            )
            out[:, 1 + j] = (up - down)[:, 0] / (2 * shift[:, j].repeat(sizes))
        return runs, owners, out

    def _run(self, runs: Indices, theta: Array, accuracy: Accuracy, gain: float, derivatives: bool) -> Array:
        """With a theta for each run. Those that prove stiff are run again by the implicit method."""
        sizes = runs[:, integrator.LAST_ROW] - runs[:, integrator.FIRST_ROW]
        out = np.empty((sizes.sum(), 1 + derivatives * theta.shape[1]))
        tape, status = _flattened(self.system), np.full(len(runs), integrator.RAN_AWAY)
        if not hasattr(_local, "workspace"):
            _local.workspace = np.zeros(1, integrator.WORKSPACE)
        pending = np.flatnonzero(np.isfinite(theta).all(axis=1))
        # The implicit method's estimate of its error is of lower order, and so the more cautious.
        for method, tolerance in ((EXPLICIT, accuracy.tolerance), (IMPLICIT, accuracy.tolerance**0.9)):
            if len(pending):
                ends = np.empty(len(pending), np.int64)
                with event.install_listener("numba:compile", _NOTICE):
                    integrator.integrate(
                        *(this_threads_machine(), _local.workspace, tape.code, len(self.system.rates)),
                        *(tape.inputs, tape.parts, method, self.knots, self.rows, runs[pending]),
                        *(theta[pending], (tolerance, float(gain), accuracy.steps), out, ends),
                    )
                status[pending] = ends
                pending = pending[ends == integrator.STIFF]
        if (has_failed := status != integrator.DONE).any():
            out[has_failed.repeat(sizes)] = np.nan
        return out


class _Flat(NamedTuple):
    code: Array
    inputs: Indices  # The registers of time and the drivers, or -1 for those that are not used.
    parts: Indices  # Those of the rates and of the starts, and last the end of the rates' instructions.
    measured: Indices
    switching: list[int]  # The constants that can move a jump in a rate.


@lru_cache(maxsize=64)
def _flattened(system: System) -> _Flat:
    """The interpreter differentiates by a tape's constants, so states and inputs go on the tape as those."""
    leaves = [*system.states, *system.constants, *system.inputs]
    as_constants: dict[str, Node] = {name: constant(name) for name in leaves}
    graphs = [substitute(part, as_constants) for part in system.parts]
    # Side expressions precede the output, which here only fixes the order of the leaves.
    tape = Tape(add(*as_constants.values()), (), leaves, graphs)
    registers, states = np.array([tape.registers[id(graph)] for graph in graphs]), len(system.rates)
    used = set[str]().union(*map(input_names, system.parts))
    return _Flat(
        np.array(tape.code, float).reshape(-1, 6),
        np.array([leaves.index(name) if name in used else -1 for name in system.inputs]),
        np.array([*registers[:states], *registers[-states:], registers[:states].max() + 1]),
        registers[states:-states],
        _switching(system),
    )


def _switching(system: System) -> list[int]:
    """Those in a comparison; or all, if it compares a state."""
    tests = [
        node for rate in system.rates.values() for node in walk(rate) if node.op in (*COMPARISONS, "sign")
    ]
    is_by_state = any(input_names(test) & system.rates.keys() for test in tests)
    named = {name for test in tests for name in test.constants}
    return [j for j, name in enumerate(system.constants) if is_by_state or name in named]


def gram_of(system: System, sample: Sample) -> Callable[[Array, Array | None], Array]:
    """As `engine.normal_equations`."""
    runs, groups = Runs.of(system, sample.X, sample.owners, sample.y, sample.weights), np.arange(len(sample))

    def gram(theta: Array, weights: Array | None) -> Array:
        runs.rows[:, integrator.WEIGHT] = (sample.weights if weights is None else weights)[
            runs.order
        ] / runs.units**2
        return runs.gram(groups, theta, FINE)

    return gram
