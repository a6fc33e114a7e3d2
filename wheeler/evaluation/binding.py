"""How a form is called on a group, and what its output is compared with."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wheeler.data import Group
from wheeler.evaluation.faults import Misdefined, kind_of
from wheeler.forms import AnyForm, Array

Equation = Callable[[Array, ArrayLike], Array]


@dataclass(frozen=True, slots=True)
class CallPlan:
    """What `bind` returns: a loss compares `predict(theta)` with `observed`. Their lengths may differ.

    Attributes:
        piecewise_constant: Says that `predict` changes in jumps, so that no gradient is looked for.
        guide: A value per row that the equation should roughly follow. Least squares against it gives
            the optimizer its start, and lets a search screen forms on the compiled engine.
        whole_trace: Says that the rows are a sequence, so that a program may read a row's neighbours.
    """

    predict: Callable[[Array], Any]
    observed: Any
    _: KW_ONLY
    piecewise_constant: bool = False
    guide: Array | None = None
    whole_trace: bool = False


Bind = Callable[[Equation, Group], CallPlan]


def regression(equation: Equation, group: Group) -> CallPlan:
    """The default: a value for each row, compared with the target."""
    return CallPlan(lambda theta: equation(group.X, theta), group.y, guide=group.y)


class BoundForm:
    """A form as plug-ins see it: `form(group, theta)` gives predictions.

    Attributes:
        equation: `equation(X, theta)`, the form's own output on any inputs.
    """

    def __init__(self, form: AnyForm, bind: Bind):
        self.equation, self._bind = form.predict, bind
        self.constants, self.shared = form.constants, form.shared
        self.complexity, self.expression = form.complexity, form.expression

    def plan(self, group: Group) -> CallPlan:
        if not isinstance(group, Group):
            raise TypeError(
                f"the form takes a group, not a {type(group).__name__}: try form.equation(X, theta)"
            )
        plan = self._bind(self.equation, group)
        if not isinstance(plan, CallPlan):
            raise Misdefined(self._bind, f"it must return a wheeler.CallPlan, not {kind_of(plan)}")
        return plan

    def __call__(self, group: Group, theta: ArrayLike) -> Any:
        values = np.asarray(theta, dtype=float)
        if values.shape != (len(self.constants),):
            raise ValueError(
                f"theta has shape {values.shape}, and the form has {len(self.constants)} constants"
            )
        return self.plan(group).predict(values)

    def __repr__(self) -> str:
        return f"<form {self.expression}>"
