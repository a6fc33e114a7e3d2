"""A form: a function of the inputs with constants left free."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wheeler.forms.canonical import model_key
from wheeler.forms.graph import Node, complexity, evaluate, operands, walk
from wheeler.forms.limits import limit_of, small_steps
from wheeler.forms.operators import OPERATORS
from wheeler.forms.printing import to_text

Array = NDArray[np.float64]


class AnyForm(Protocol):
    """What the evaluator needs of a form. A `Form` has it, and so does a program from a language model."""

    @property
    def constants(self) -> tuple[str, ...]: ...
    @property
    def shared(self) -> tuple[str, ...]: ...
    @property
    def expression(self) -> str | None: ...
    @property
    def complexity(self) -> int: ...
    @property
    def key(self) -> str: ...
    def predict(self, X: Array, theta: ArrayLike) -> Array: ...


@dataclass(frozen=True)
class Form:
    """An expression in the inputs, with constants left for each group to fit. `theta` is their values."""

    graph: Node
    inputs: tuple[str, ...]  # The names of X's columns, used or not.
    shared: tuple[str, ...] = ()  # Constants that take one value in all groups.
    order: tuple[str, ...] = ()  # The constants in the order of theta, if not that of the graph.

    @cached_property
    def constants(self) -> tuple[str, ...]:
        """The order of theta: by default, as they first appear."""
        return self.order or tuple(dict.fromkeys(self.graph.constants))

    @cached_property
    def expression(self) -> str:
        return to_text(self.graph)

    @cached_property
    def complexity(self) -> int:
        return complexity(self.graph)

    @cached_property
    def key(self) -> str:
        """Equal for forms that are the same model, however they are spelled and their constants named."""
        return model_key(self.graph, self.shared)

    @np.errstate(all="ignore")
    def predict(self, X: Array, theta: ArrayLike) -> Array:
        """The value at each row of X, which has shape (rows, inputs). Overflow gives inf or NaN, silently.

        `theta` is one for all rows, or has a row for each. A row at 0/0 gets the limit, if there is one.
        """
        result = evaluate(self.graph, self.leaves(X, theta))
        if not self.graph.varies:
            return np.full(len(X), result)
        if (gaps := np.isnan(result)).any():
            X, theta = np.asarray(X, dtype=float), np.asarray(theta)[gaps] if np.ndim(theta) == 2 else theta
            result = result.copy()
            result[gaps] = limit_of(
                lambda near: evaluate(self.graph, self.leaves(near, theta)), X[gaps], small_steps(X)[gaps]
            )
        return result

    def leaves(self, X: Array, theta: ArrayLike) -> dict[str, Array]:
        """The values of the inputs and constants, by name."""
        columns = (*np.asarray(X, dtype=float).T, *np.asarray(theta, dtype=float).T)
        return dict(zip((*self.inputs, *self.constants), columns, strict=True))

    def __str__(self) -> str:
        return self.expression


def constant_names(taken: Collection[str]) -> Iterator[str]:
    """a, b, c, ..., without the names in use and letters that read as something else."""
    names = itertools.chain("abcdfghkmnpqr", (f"c{index}" for index in itertools.count(1)))
    return (name for name in names if name not in taken)


def count_frequencies(graph: Node, shared: Collection[str] = ()) -> int:
    """How many distinct terms inside periodic functions have a constant that each group fits."""
    angles = [node.args[0] for node in walk(graph) if node.args and OPERATORS[node.op].periodic]
    terms = {term for angle in angles for term in operands(angle, "add") if term.varies}
    return sum(any(name not in shared for name in term.constants) for term in terms)
