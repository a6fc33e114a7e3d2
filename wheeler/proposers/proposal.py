"""A form on its way to the evaluator."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from wheeler.forms import AnyForm, Array, Form, Node, evaluate, simplify
from wheeler.forms.graph import add, constant, multiply, operands

Values = Mapping[str, Array]  # Constants by name, with one value for each group of the screen.


@dataclass(frozen=True, slots=True)
class Proposal:
    form: AnyForm
    origin: str
    law: str | None = None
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


def with_gains(graph: Node, values: Values) -> tuple[Node, Values]:
    """Give each term of a canonical graph a constant factor, so that the target's units do not matter."""
    terms = operands(graph, "add")
    bare = [not any(f.constants and not f.varies for f in operands(term, "multiply")) for term in terms]
    if not any(bare):
        return graph, values
    names = (f"gain{index}" for index in itertools.count(len(graph.constants)))
    gains = (constant(name) for name in names if name not in graph.constants and name not in values)
    return simplified(
        add(*[multiply(next(gains), t) if b else t for t, b in zip(terms, bare, strict=True)]), values
    )


@dataclass(frozen=True, slots=True)
class Parent:
    form: Form
    values: Values
