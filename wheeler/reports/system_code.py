"""A system of differential equations as code: a Python module that needs SciPy, or SymPy's equations."""

from typing import Any

import numpy as np

from wheeler.data.courses import COURSE
from wheeler.forms import Form, Node
from wheeler.forms.graph import constant, substitute
from wheeler.forms.system import System
from wheeler.inference.curves import Curves
from wheeler.reports.code import PythonText, to_sympy

_MODULE = '''\
"""Differential equations fitted by Wheeler, with each group's constants."""

import numpy as np
from scipy.integrate import solve_ivp
{imports}
STATES = {states!r}
MEASURED = {measured!r}

# By group: {constants}
CONSTANTS = {{
{table}}}

# By group: its first time, and each later one at which a dose is given or an input changes course.
# Each is (time, the amount added to each state, the inputs {drivers!r}, their slopes).
EVENTS = {{
{events}}}


def starts({arguments}):
    return [{starts}]


def rates({all_arguments}):
    return [{rates}]


def measurements({all_arguments}):
    return [{measurements}]


def predict(times, group{default}, events=None, start=None):
    """{returns} Other `events`, or a `start` for every state, replace the fitted ones."""
    times, constants = np.asarray(times, float), CONSTANTS[str(group)]
    events = EVENTS[str(group)] if events is None else sorted(events)
    state = starts(events[0][0], *events[0][2], *constants) if start is None else start
    found = np.full((len(MEASURED), *times.shape), np.nan)
    ends = [event[0] for event in events[1:]] + [np.inf]
    for (begin, doses, inputs, slopes), end in zip(events, ends):

        def at(function, time, state):
            return function(time, *np.add(inputs, np.multiply(slopes, time - begin)), *constants, *state)

        if begin > times.max():
            break
        span = begin, min(end, times.max())
        options = {{"rtol": 1e-10, "atol": {least:.0e}, "dense_output": True}}
        solved = solve_ivp(lambda t, y: at(rates, t, y), span, np.add(state, doses), "LSODA", **options)
        for place in np.ndindex(times.shape):
            if begin <= times[place] < end and times[place] <= solved.t[-1]:
                found[(..., *place)] = at(measurements, times[place], solved.sol(times[place]))
        state = solved.y[:, -1]
    return {result}
'''


def system_to_python(law: Curves) -> str:
    """Only checked names and parsed equations become code. Labels are written as literals."""
    system, fitted = law.form, law.fitted
    assert isinstance(system, System) and system.flow
    taken = [*system.inputs, *system.constants, *system.states]
    names = {
        name: name.replace("(0)", "_" * max(map(_underscores, taken)) + "_0") for name in system.constants
    }
    python, renamed = PythonText([*taken, *_OWN_NAMES]), {old: constant(new) for old, new in names.items()}

    def written(graphs: Any) -> str:
        return ", ".join(python.write(substitute(graph, renamed)) for graph in graphs.values())

    (knots, spans), drivers = system.flow.knots(system), len(system.inputs) - 1
    table, events = [], []
    for group in np.flatnonzero(~fitted.failed):
        label, span = fitted.labels[group], spans[int(law.data.X[law.data.offsets[group], COURSE])]
        own = [
            (k[0], k[1 + 2 * drivers :], k[1 : 1 + drivers], k[1 + drivers : 1 + 2 * drivers])
            for k in knots[slice(*span)].tolist()
        ]
        table.append(f"    {label!r}: {fitted.theta[group].tolist()!r},\n")
        events.append(f"    {label!r}: {own!r},\n")
    parts = {
        "starts": written(system.starts),
        "rates": written(system.rates),
        "measurements": written(system.measured),
    }
    arguments, is_alone = [*system.inputs, *names.values()], len(system.measured) == 1
    return _MODULE.format(
        **parts,
        imports="".join(sorted(python.imports)),
        states=system.states,
        measured=tuple(system.measured),
        constants=", ".join(system.constants),
        table="".join(table),
        drivers=system.inputs[1:],
        events="".join(events),
        arguments=", ".join(arguments),
        all_arguments=", ".join([*arguments, *system.states]),
        default=f"={fitted.labels[0]!r}" * (len(fitted.labels) == 1),
        returns=f"{next(iter(system.measured))} at these times."
        if is_alone
        else "By name, each measurement at these times.",
        least=1e-13 * min(1.0, *system.units, np.abs(law.data.y).max() or 1.0),
        result="found[0]" if is_alone else "dict(zip(MEASURED, found))",
    )


_OWN_NAMES = "starts", "rates", "measurements", "predict"


def _underscores(name: str) -> int:
    """So many more of them keep x_0, for a start, apart from a user's own names."""
    return name.count("_") * name.endswith("_0")


def system_to_sympy(system: System) -> Any:
    """A tuple of equations, in which the states are functions of time."""
    import sympy

    time = sympy.Symbol(system.inputs[0])
    states = {sympy.Symbol(state): sympy.Function(state)(time) for state in system.states}

    def right(graph: Node) -> Any:
        return sympy.sympify(to_sympy(Form(graph, (*system.inputs, *system.states)))).subs(states)

    lefts = [function.diff(time) for function in states.values()]
    lefts += [sympy.Symbol(name).subs(states) for name in system.measured]
    lefts += [function.subs(time, 0) for function in states.values()]
    return sympy.Tuple(
        *(sympy.Eq(a, right(b)) for a, b in zip(lefts, system.parts, strict=True) if a != right(b))
    )
