"""A form on its way to the evaluator, and on its way back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from wheeler import tuning
from wheeler.forms import AnyForm, Array, Form, Node, evaluate, shape_key, simplify
from wheeler.forms.graph import add, constant, multiply, operands
from wheeler.runs.submission import Submission

Values = Mapping[str, Array]  # Constants by name, with one value for each group.


@dataclass(frozen=True, slots=True)
class Proposal:
    """A form to try. Its inputs may have the user's names or the search's working names."""

    form: AnyForm
    origin: str
    law: str | None = None
    positive: tuple[str, ...] = ()  # Constants that must come out so for the form to be that law.
    island: int | None = None  # None stands for all.
    starts: Values = field(default_factory=dict)
    keep: bool = False  # Log it however it fits, as for every form from a person or a model.
    derived: bool = False  # Canonical, with working names for its constants: to be tidied if it is kept.

    @property
    def key(self) -> str:
        form = self.form
        return shape_key(form.graph) if self.derived and isinstance(form, Form) else form.key


@dataclass(frozen=True, slots=True)
class Parent:
    """A fitted form in working names, to derive others from. Its constants are their warm start."""

    form: Form
    values: Values


@dataclass(eq=False)
class Candidate:
    """A form that has been fitted to all the groups that the search works on."""

    form: AnyForm  # In the user's names, as it is logged.
    fit: Submission
    keep: bool = False
    parent: Parent | None = None  # A program cannot be one, nor can a form that shares constants.
    screened: float = -math.inf  # Its fit on the screen.
    dominated_by: int = 0  # How many forms in the archive are no larger and fit better.

    @property
    def is_a_pile(self) -> bool:
        """Whether the search has heaped up so many terms that this is dear to work on, and seldom a law."""
        return len(self.fit.constants) > tuning.PILE_CONSTANTS and not (self.keep or self.fit.law)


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
