"""The left side of a formula such as log(y) = a + b*x: a function of the target that can be undone."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from wheeler.errors import InputError
from wheeler.forms.form import Array, Form
from wheeler.forms.graph import ONE, Node, add, call, divide, evaluate, multiply, negate, number, power, walk
from wheeler.forms.jacobian import jacobian_at

_INVERSES: dict[str, Callable[[Node], Node]] = {
    "log": partial(call, "exp"),
    "log10": partial(power, number(10)),
    "log2": partial(power, number(2)),
    "log1p": partial(call, "expm1"),
    "exp": partial(call, "log"),
    "arcsin": partial(call, "sin"),
    "sqrt": lambda node: power(node, number(2)),
    "cbrt": lambda node: power(node, number(3)),
}
_ROOTS = ("sqrt", "power")  # These say nothing of values on the other side of zero.
_MOVE_IT = "Move the rest to the right side."


@dataclass(frozen=True)
class Transform:
    """A chain of steps around the target, which is the one name in `graph`."""

    graph: Node

    def __post_init__(self) -> None:
        if len(self.graph.constants) != 1:
            raise InputError(
                f"The left side, {self}, may hold only the target, once, and numbers. {_MOVE_IT}"
            )
        self.solved(ONE)

    def __str__(self) -> str:
        return self._form.expression

    def solved(self, right: Node) -> Node:
        """The target, if the left side equals `right`."""
        for step in self._steps:
            right = _undone(step, right)
        return right

    def applied(self, target: Node) -> Node:
        """The reverse of `solved`: for log(y), exp(a + b*x) becomes a + b*x again."""
        for step in reversed(self._steps):
            wrapped = call(step.op, *(target if arg.constants else arg for arg in step.args))
            target = next((part for part in walk(target) if _undone(step, part) == target), wrapped)
        return target

    def of(self, values: Array) -> Array:
        return self._form.predict(np.empty((len(values), 0)), values[:, None])

    def slope(self, values: Array) -> Array:
        return jacobian_at(self._form, np.empty((len(values), 0)), values[:, None])[:, 0]

    @np.errstate(all="ignore")
    def undone(self, values: Array, centre: Array | None = None) -> Array:
        """In the target's units. The end of a band about `centre` stops where the transform's range does."""
        both = np.array([values, values if centre is None else centre])
        leaf = next(node for node in walk(self.graph) if node.op == "constant")
        for step in self._steps:
            if step.op in _ROOTS:
                both = np.where(both * both[1] < 0, 0.0 * both[1], both)
            both = evaluate(_undone(step, leaf), {leaf.value: both})
        return both[0]

    @cached_property
    def _form(self) -> Form:
        return Form(self.graph, ())

    @cached_property
    def _steps(self) -> list[Node]:
        """From the outside in."""
        return [node for node in walk(self.graph) if node.args and node.constants]


def _undone(step: Node, value: Node) -> Node:
    """What the step's inner part is, if the step gives this value."""
    others = [arg for arg in step.args if not arg.constants]
    if step.op in _INVERSES:
        return _INVERSES[step.op](value)
    if step.op == "add":
        return add(value, negate(add(*others)))
    size = float(evaluate(multiply(*others), {}))
    if step.op == "multiply" and size:
        return value if size == 1 else negate(value) if size == -1 else divide(value, multiply(*others))
    if step.op == "power" and step.args[0].constants and size:
        return divide(ONE, value) if size == -1 else power(value, number(1 / size))
    if step.op == "power" and size > 0 and size != 1:
        return divide(call("log", value), number(math.log(size)))
    raise InputError(f"The left side, {Form(step, ())}, cannot be solved for the target. {_MOVE_IT}")
