"""A form's exact derivatives in plain NumPy, where each row has its own theta."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from wheeler.forms.form import Array
from wheeler.forms.graph import Node, call, evaluate
from wheeler.forms.operators import NUMPY, OPERATORS
from wheeler.forms.system import Smooth, System

# Given the form's derivative by a node, yields the derivative by each use of a constant within it.
_Pullback = Callable[[Any], Iterator[tuple[str, Any]]]


@np.errstate(all="ignore")
def jacobian_at(form: Smooth, X: Array, theta: Array) -> Array:
    """The Jacobian, of shape (rows, constants), by reverse-mode differentiation."""
    if isinstance(form, System):
        assert form.flow
        return form.flow.jacobian(form, X, theta)
    jacobian = np.zeros(theta.shape)
    _, pullback = _forward(form.graph, form.leaves(X, theta))
    for name, derivative in pullback(1.0):
        # Where 0 meets inf, as in 1/(1 + exp(1000*a)) or sqrt(a*0), the curve is flat.
        jacobian[:, form.constants.index(name)] += np.where(np.isfinite(derivative), derivative, 0.0)
    return jacobian


def _forward(node: Node, leaves: dict[str, Array]) -> tuple[Any, _Pullback]:
    if not node.args or not node.constants:
        return np.asarray(evaluate(node, leaves)), lambda outer: ((name, outer) for name in node.constants)
    args = node.args
    if len(args) > OPERATORS[node.op].arity:  # A long sum or product is taken in halves.
        args = call(node.op, *args[: len(args) // 2]), call(node.op, *args[len(args) // 2 :])
    values, pullbacks = zip(*[_forward(arg, leaves) for arg in args], strict=True)
    result = NUMPY[node.op](*values)

    def pullback(outer: Any) -> Iterator[tuple[str, Any]]:
        for arg, derivative, inner in zip(args, OPERATORS[node.op].derivatives, pullbacks, strict=True):
            if arg.constants:
                yield from inner(outer * derivative(result, *values))

    return result, pullback
