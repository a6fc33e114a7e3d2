"""The `shape` scorer's gain and offset. They are linear constants, which the engine profiles out."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from wheeler.data.names import first_free
from wheeler.forms import AnyForm, Array, Form, Node
from wheeler.forms.graph import add, constant, multiply, operands


def with_gain_and_offset(form: AnyForm, taken: Collection[str]) -> AnyForm:
    """gain*form + offset, but for whichever of the two the form has already."""
    gain, offset = (first_free(name, "{}{}", {*taken, *form.constants}) for name in ("gain", "offset"))
    if isinstance(form, _Scaled):
        return form
    if not isinstance(form, Form):
        source = f"{getattr(form, 'source', '')}\n# The prediction is {gain}*equation(...) + {offset}.\n"
        complexity = form.complexity + 6  # Two constants and two operations.
        return _Scaled(form, (*form.constants, gain, offset), complexity, form.key, source)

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


@dataclass(frozen=True)
class _Scaled:
    """A program, with a gain and an offset as its last two constants."""

    program: AnyForm
    constants: tuple[str, ...]
    complexity: int
    key: str
    source: str
    shared: tuple[str, ...] = ()
    expression: None = None

    def predict(self, X: Array, theta: ArrayLike) -> Array:
        values = np.asarray(theta, dtype=float)
        return values[-2] * self.program.predict(X, values[:-2]) + values[-1]
