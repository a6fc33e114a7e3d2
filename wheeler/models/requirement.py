"""Inequalities between constants, such as ka > ke."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from wheeler.errors import InputError, suggestion
from wheeler.forms import AnyForm, Node, evaluate, parse
from wheeler.forms.graph import add, has_comparison, negate, operands
from wheeler.forms.operators import COMPARISONS

MARGIN = 1e-6  # A fit that presses on a requirement ends about so far inside it, as a share of its terms.


@dataclass(frozen=True)
class Requirement:
    """An inequality that the constants of every group must satisfy. Methods take their values by name."""

    text: str
    inequality: Node

    @classmethod
    def read(cls, text: str, form: AnyForm) -> "Requirement":
        example = 'Write one inequality, such as "ka > ke", and repeat the option for more.'
        if "=" in text.replace("<=", "<").replace(">=", ">") or text.count("<") + text.count(">") != 1:
            raise InputError(f"--require cannot use {text!r}. {example}")
        graph = parse(text).graph
        if graph.op not in COMPARISONS or any(map(has_comparison, graph.args)):
            raise InputError(f"--require cannot use {text!r}. {example}")
        if not graph.constants:
            raise InputError(f"--require {text!r} names no constant. {example}")
        for name in graph.constants:
            if name not in form.constants:
                hint = suggestion(name, form.constants)
                raise InputError(f"--require names {name!r}, which is no constant of {form}. {hint}")
        return cls(text.strip(), graph)

    @property
    def slack(self) -> Node:
        """The greater side less the lesser."""
        lesser, greater = self.inequality.args
        return add(greater, *map(negate, operands(lesser, "add")))

    @np.errstate(all="ignore")
    def holds(self, values: Mapping[str, Any]) -> Any:
        return evaluate(self.inequality, values) > 0

    @np.errstate(all="ignore")
    def size(self, values: Mapping[str, Any]) -> Any:
        """The sum of the sizes of its terms, against which the slack is large or small."""
        return sum(np.abs(evaluate(term, values)) for term in self.slack.args)
