"""The size to expect of each of a system's constants, by dimensional analysis.

Terms that are added are about equally large, a function's argument is about 1, and a rate is about its state
over the time that things take. In logarithms these are linear equations, solved by least squares. Starts that
are drawn around their solution do not depend on units.
"""

import math

import numpy as np

from wheeler.forms import Array, Node
from wheeler.forms.system import System

_FIRM = 30.0  # The weight of an equation that states what the data shows.
_ROOTS = {"sqrt": 1 / 2, "cbrt": 1 / 3}
_ALIKE = ("add", "abs", "minimum", "maximum", "less", "less_equal", "where", "sign")


def log_sizes(system: System, dosed: list[str]) -> Array:
    """The matrix that gives the constants' log sizes from those that are known.

    These are: e, the time that things take, each input, each series, and the doses of each `dosed` state.
    """
    unknown = [*system.constants, *system.states]
    basis = iter(np.eye(len(unknown) + 2 + len(system.inputs) + len(system.measured) + len(dosed)))
    size = {name: next(basis) for name in unknown}
    e, period, equations = next(basis), next(basis), []
    size |= {name: next(basis) for name in system.inputs}

    def of(node: Node) -> Array:
        if not node.args:
            return size[node.value] if node.op != "number" else e * math.log(abs(node.value) or 1)
        parts = [of(arg) for arg in node.args]
        if node.op == "multiply":
            return np.sum(parts, axis=0)
        if node.op == "power" and node.args[1].op == "number":
            return parts[0] * node.args[1].value
        if node.op in _ROOTS:
            return parts[0] * _ROOTS[node.op]
        if node.op not in _ALIKE:
            equations.append(parts[-1])
            return parts[0] if node.op == "power" else 0 * e
        alike = [
            part
            for part, arg in list(zip(parts, node.args, strict=True))[node.op == "where" :]
            if arg.value != 0
        ]
        mean = np.mean(alike or [0 * e], axis=0)
        equations.extend(part - mean for part in alike)
        return 0 * e if node.op in ("less", "less_equal", "sign") else mean

    for state, rate in system.rates.items():
        for graph, expected in ((rate, size[state] - period), (system.starts[state], size[state])):
            if graph.value != 0:
                equations.append(of(graph) - expected)
    for graph in system.measured.values():
        equations.append(_FIRM * (of(graph) - next(basis)))
    equations += [size[state] - next(basis) for state in dosed]
    # Where nothing else tells, as of a hidden state that nothing measured fills, states are alike.
    equations += [(size[state] - size[system.states[0]]) / _FIRM for state in system.states]
    matrix = np.array(equations)
    return (-np.linalg.pinv(matrix[:, : len(unknown)]) @ matrix[:, len(unknown) :])[: len(system.constants)]
