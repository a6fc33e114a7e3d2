"""A form on its way to the evaluator."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from wheeler.forms import AnyForm, Array, Form, Node, evaluate, simplify
from wheeler.forms.graph import add, constant, multiply, operands

Values = Mapping[str, Array]  # Constants by name, with one value for each group.


@dataclass(frozen=True, slots=True)
class Proposal:
    form: AnyForm
    origin: str
    law: str | None = None
    positive: tuple[str, ...] = ()  # Constants that must come out so for the form to be that law.
    island: int | None = None  # None stands for all.
    starts: Values = field(default_factory=dict)
    keep: bool = False  # Log it however it fits, as for every form from a person or a model.
    derived: bool = False  # Canonical, with working names for its constants: to be tidied if it is kept.


def simplified(graph: Node, values: Values) -> tuple[Node, Values]:
    """The canonical shape, with the values that make it the same curve, as far as they are known."""
    graph, origins = simplify(graph)
    if not origins:
        return graph, values
    known = dict(values)
    with np.errstate(all="ignore"):
        for name, origin in origins.items():
            if all(part in known for part in origin.constants):
                known[name] = evaluate(origin, known)
    return graph, known


def derived(
    graph: Node, values: Values, inputs: tuple[str, ...], origin: str, island: int | None, gains: bool = True
) -> Proposal:
    """A changed graph as a proposal. `gains` gives each term a factor, so that units do not matter."""
    if gains:
        graph = add(*[_gained(term, index) for index, term in enumerate(operands(graph, "add"))])
    graph, starts = simplified(graph, values)
    return Proposal(Form(graph, inputs), origin, island=island, starts=starts, derived=True)


def _gained(term: Node, index: int) -> Node:
    for factor in operands(term, "multiply"):
        if factor.constants and not factor.varies:
            return term
    return multiply(constant(f"gain {index}"), term)


@dataclass(frozen=True, slots=True)
class Parent:
    form: Form
    values: Values
    broods: int = 0  # How many it has had.
