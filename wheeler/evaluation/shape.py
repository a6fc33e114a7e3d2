"""Adding a gain and an offset, which the engine profiles out, to a form; and taking them away again."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from wheeler.data.names import first_free
from wheeler.forms import AnyForm, Array, Form, Node
from wheeler.forms.graph import ONE, add, constant, is_negative, multiply, negate, operands
from wheeler.models.ignored import Ignored

_BOTH = Ignored(gain=True, sign=True, offset=True)


def with_gain_and_offset(
    form: AnyForm, taken: Collection[str], wanted: Ignored = _BOTH, held: Collection[str] = ()
) -> AnyForm:
    """gain*form + offset, but for whichever of the two the form has already and does not hold fixed."""
    gain, offset = (first_free(name, "{}{}", {*taken, *form.constants}) for name in ("gain", "offset"))
    if isinstance(form, _Scaled):
        return form
    if not isinstance(form, Form):
        source = f"{getattr(form, 'source', '')}\n# The prediction is {gain}*equation(...) + {offset}.\n"
        complexity = form.complexity + 6  # Two constants and two operations.
        return _Scaled(form, (*form.constants, gain, offset), complexity, form.key, source)

    terms, held = operands(form.graph, "add"), {*held, *form.shared}
    level = [term for term in terms if not term.varies]
    has_offset = wanted.offset and any(_own_size(term, form, held) for term in level)
    scaled = [term for term in terms if term.varies] if has_offset else list(terms)
    lacks_gain = wanted.gain and not all(_own_size(term, form, held) for term in scaled)
    lacks_offset = wanted.offset and not has_offset
    if not (lacks_gain or lacks_offset):
        return form
    if lacks_gain:
        terms = (multiply(constant(gain), add(*scaled)), *level * has_offset)
    order = form.order and (*form.order, *[gain] * lacks_gain, *[offset] * lacks_offset)
    return replace(form, graph=add(*terms, *[constant(offset)] * lacks_offset), order=order)


def without_gain_and_offset(
    form: Form, values: Mapping[str, Array], ignored: Ignored
) -> tuple[Form, dict[str, Array]]:
    """The form without the constants that a loss cannot see, and the values that give the same shapes."""
    terms, values = list(operands(form.graph, "add")), dict(values)
    if not form.graph.varies:
        return form, values
    if ignored.offset:
        terms = [term for term in terms if term.varies]
    sizes = [_own_size(term, form, ()) for term in terms]
    if ignored.gain and all(sizes):
        names = [str(size) for size in sizes]
        # The others are measured against the gain that stays furthest from zero.
        steadiness = [abs(np.nansum(values[name])) / np.sqrt(np.nansum(values[name] ** 2)) for name in names]
        place = int(np.argmax(np.nan_to_num(steadiness).round(1)))
        unit = values[names[place]]
        if ignored.sign or not np.nanmin(unit) < 0 < np.nanmax(unit):
            factors = [
                factor for factor in operands(terms[place], "multiply") if factor.value != names[place]
            ]
            terms[place] = multiply(*factors) if factors else ONE
            if is_negative(terms[place]) if ignored.sign else np.nanmax(unit) <= 0:
                terms[place], unit = negate(terms[place]), -unit
            values |= {name: values[name] / unit for name in names}
    graph = add(*terms)
    return Form(graph, form.inputs, tuple(name for name in form.shared if name in graph.constants)), values


def _own_size(term: Node, form: Form, held: Collection[str]) -> str | None:
    """A constant that scales this term and does nothing else."""
    names = (factor.value for factor in operands(term, "multiply") if factor.op == "constant")
    free = (name for name in names if name not in held)
    return next((name for name in free if form.graph.constants.count(name) == 1), None)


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
