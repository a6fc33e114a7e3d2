"""A system of differential equations, and how users write one."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from wheeler.errors import InputError, suggestion
from wheeler.forms.form import Array, Form
from wheeler.forms.graph import ZERO, Node, complexity, constant, input_names, substitute, variable
from wheeler.forms.parser import MAX_CONSTANTS, MAX_NODES, parse
from wheeler.forms.printing import to_text

MAX_STATES = 24
_EXAMPLE = """Write equations between semicolons, such as "x' = -k*x; y = x/V; x(0) = 100"."""


class Flow(Protocol):
    """Integrates systems along some time courses. `fitting/dynamics/flow.py` has it."""

    def knots(self, system: "System") -> tuple[Array, np.ndarray]: ...
    def values(self, system: "System", X: Array, theta: Array) -> Array: ...
    def jacobian(self, system: "System", X: Array, theta: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class System:
    """States that change at given rates, and what is measured of them.

    Once it has a flow, it is a form like any other: a row of X holds a time, the place of a series in
    `measured`, and a course, and `predict` gives that measurement. In its graphs, states count as inputs.
    """

    rates: Mapping[str, Node]  # By state.
    measured: Mapping[str, Node]  # By the symbol of a column. A measured state stands for itself.
    given: Mapping[str, Node]  # By state: its start. That of any other state is a constant, such as "x(0)".
    inputs: tuple[str, ...]  # Time, and then the columns that drive the system.
    shared: tuple[str, ...] = ()
    order: tuple[str, ...] = ()  # The constants in the order of theta, if not that of the graphs.
    flow: Flow | None = field(default=None, repr=False)
    units: tuple[float, ...] = ()  # By series, if any: predictions are divided by these.

    @property
    def states(self) -> tuple[str, ...]:
        return tuple(self.rates)

    @cached_property
    def starts(self) -> dict[str, Node]:
        return {state: self.given.get(state, constant(start_of(state))) for state in self.rates}

    @cached_property
    def parts(self) -> tuple[Node, ...]:
        """The rates, the measurements and the starts."""
        return (*self.rates.values(), *self.measured.values(), *self.starts.values())

    @cached_property
    def constants(self) -> tuple[str, ...]:
        """The order of theta: by default, as they first appear, and the fitted starts last."""
        graphs = (*self.rates.values(), *self.measured.values(), *self.given.values())
        written = dict.fromkeys(name for graph in graphs for name in graph.constants)
        return self.order or (*written, *(start_of(state) for state in self.rates if state not in self.given))

    @cached_property
    def proper_constants(self) -> tuple[str, ...]:
        """Those that are no fitted starts."""
        starts = {*map(start_of, self.rates)}
        return tuple(name for name in self.constants if name not in starts)

    @cached_property
    def equations(self) -> list[tuple[str, Node]]:
        """Each left side, with its right side. What goes without saying is left out."""
        return [
            *((f"{state}'", rate) for state, rate in self.rates.items()),
            *((name, graph) for name, graph in self.measured.items() if name not in self.rates),
            *((start_of(s), graph) for s, graph in self.given.items() if graph != ZERO or s in self.measured),
        ]

    @cached_property
    def expression(self) -> str:
        return "; ".join(f"{left} = {to_text(right)}" for left, right in self.equations)

    @property
    def complexity(self) -> int:
        return sum(complexity(right) for _, right in self.equations)

    @cached_property
    def key(self) -> str:
        """Equal for systems that differ only in their constants' names, or in their equations' order."""
        equations = sorted(self.equations, key=lambda equation: equation[0])
        names = [name for _, right in equations for name in right.constants]
        roles = [(names.index(name), name in self.shared) for name in names]
        starts = [name for name in self.shared if name not in names]
        return f"{[(left, right.shape) for left, right in equations]} {roles} {starts}"

    def predict(self, X: Array, theta: ArrayLike) -> Array:
        """`theta` is one for all rows, or has a row for each. NaN where the solution runs away."""
        assert self.flow
        each = np.broadcast_to(np.asarray(theta, float), (len(X), len(self.constants)))
        return self.flow.values(self, np.asarray(X, float), each)

    def units_of(self, series: Array) -> Array:
        return np.take(self.units or [1.0] * len(self.measured), series.astype(np.int64))

    def __str__(self) -> str:
        return self.expression


Smooth = Form | System  # The forms that have exact derivatives, and that the engine fits.


def start_of(state: str) -> str:
    return f"{state}(0)"


def has_rates(text: str) -> bool:
    return bool(re.search(r"(^|;)\s*(\w+\s*['′’]+|d\w+\s*/\s*d\w+)\s*=", text))


class Equations(NamedTuple):
    """A system's text, sorted by its left sides. Each maps a name to a right side."""

    rates: dict[str, str]
    definitions: dict[str, str]
    starts: dict[str, str]

    @classmethod
    def read(cls, text: str, time: str = "t") -> "Equations":
        found = cls({}, {}, {})
        for line in filter(str.strip, re.split(r"[;\n]", text.translate({ord(mark): "'" for mark in "′’"}))):
            left, _, right = line.partition("=")
            left = "".join(left.split())
            if match := re.fullmatch(rf"(\w+)'|d\(?(\w+)\)?/d(?:t|{time})", left):
                kind, name = found.rates, match[1] or match[2]
            elif match := re.fullmatch(r"(\w+)(\(0\))?", left):
                kind, name = found.starts if match[2] else found.definitions, match[1]
            elif left.endswith("''"):
                raise InputError(f"Write {left[:40]} as two rates: x' = v; v' = ...")
            if not (match and right.strip() and name.isidentifier()):
                raise InputError(f"Cannot read the equation {line.strip()!r:.80}. {_EXAMPLE}")
            if name in kind or (kind is not found.starts and name in found.rates | found.definitions):
                raise InputError(f"There are two equations for {name}. Keep one.")
            kind[name] = right.strip()
        if not found.rates:
            raise InputError(f"--over needs the rate of a state, and {text!r:.80} has none. {_EXAMPLE}")
        for state in found.starts.keys() - found.rates.keys():
            raise InputError(f"The state {state} has a start and no rate. Add {state}' = ...")
        if time in found.rates | found.definitions:
            raise InputError(f"{time} is the time, so it cannot have an equation. Rename the state.")
        return found


def parse_system(
    text: str, inputs: Sequence[str], measured: Collection[str], shared: Sequence[str] = ()
) -> System:
    """`inputs` has the time's symbol, and then the drivers'. `measured` has those of the measured columns.

    A definition of any other name is an abbreviation, for the other equations to use.
    """
    equations = Equations.read(text, inputs[0])
    names, defined = [*inputs, *equations.rates, *equations.definitions], dict[str, Node]()

    def read(right: str) -> Node:
        graph = substitute(parse(right, names).graph, defined)
        if graph.size > MAX_NODES:
            raise InputError(f"Written out, an equation has more than the limit of {MAX_NODES:,} parts.")
        return graph

    for name, right in equations.definitions.items():
        graph = read(right)
        for later in input_names(graph) & equations.definitions.keys():
            raise InputError(f"{name} uses {later} before that is defined. Put its equation first.")
        defined[name] = graph
    rates = {state: read(right) for state, right in equations.rates.items()}
    given = {state: ZERO for state in rates if state not in measured}
    given |= {state: read(right) for state, right in equations.starts.items()}
    for name in measured:
        if name not in rates | defined:
            raise InputError(f"{name} is measured, and has no equation. Add {name}' = ... or {name} = ...")
    observed = {name: defined.get(name, variable(name)) for name in measured}
    system = System(rates, observed, {s: given[s] for s in rates if s in given}, tuple(inputs))
    _check(system)
    for name in shared:
        if name not in system.constants:
            hint = suggestion(name, system.constants)
            raise InputError(f"The system has no constant {name!r} to share. {hint}")
    return replace(system, shared=tuple(name for name in system.constants if name in shared))


def _check(system: System) -> None:
    for limit, count, things in (
        (MAX_STATES, len(system.rates), "states"),
        (MAX_CONSTANTS, len(system.constants), "constants and starts to fit"),
    ):
        if count > limit:
            raise InputError(f"The system has {count} {things}, and the limit is {limit}.")
    for state, start in system.given.items():
        for other in input_names(start) & system.rates.keys():
            raise InputError(f"{start_of(state)} uses the state {other}. Write it with constants and inputs.")
    for name, graph in system.measured.items():
        if not input_names(graph) & system.rates.keys():
            raise InputError(
                f"{name} = {to_text(graph)} uses no state. If it names one, give it a rate: A' = -k*A."
            )
