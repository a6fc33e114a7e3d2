"""The `shape` scorer's gain and offset. They are linear constants, which the engine profiles out."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from wheeler.forms import AnyForm, Array, Form, Node
from wheeler.forms.graph import add, constant, multiply, operands


def with_gain_and_offset(form: AnyForm, taken: Collection[str]) -> AnyForm:
    """gain*form + offset, but for whichever of the two the form has already."""
    gain, offset = (_unused(name, {*taken, *form.constants}) for name in ("gain", "offset"))
    if not isinstance(form, Form):
        return form if isinstance(form, _Scaled) else _Scaled(form, (*form.constants, gain, offset))

    def has_own_size(term: Node) -> bool:
        names = [factor.value for factor in operands(term, "multiply") if factor.op == "constant"]
        return any(form.graph.constants.count(name) == 1 and name not in form.shared for name in names)

    terms = operands(form.graph, "add")
    level = [term for term in terms if not term.varies]
    has_offset = any(map(has_own_size, level))
    scaled = [term for term in terms if term.varies] if has_offset else list(terms)
    if not all(map(has_own_size, scaled)):
        terms = (multiply(constant(gain), add(*scaled)), *level * has_offset)
    return replace(form, graph=add(*terms) if has_offset else add(*terms, constant(offset)))


def _unused(name: str, taken: Collection[str]) -> str:
    names = itertools.chain([name], (f"{name}{number}" for number in itertools.count(2)))
    return next(each for each in names if each not in taken)


@dataclass(frozen=True)
class _Scaled:
    """A program, with a gain and an offset as its last two constants."""

    program: AnyForm
    constants: tuple[str, ...]
    shared: tuple[str, ...] = ()
    expression: None = None

    @property
    def complexity(self) -> int:
        return self.program.complexity + 6  # Two constants and two operations.

    @property
    def key(self) -> str:
        return self.program.key

    @property
    def source(self) -> str:
        gain, offset = self.constants[-2:]
        return (
            f"{getattr(self.program, 'source', '')}\n# The prediction is {gain}*equation(...) + {offset}.\n"
        )

    def predict(self, X: Array, theta: ArrayLike) -> Array:
        values = np.asarray(theta, dtype=float)
        return values[-2] * self.program.predict(X, values[:-2]) + values[-1]
