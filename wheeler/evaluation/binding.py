"""What plug-ins are handed: a form that can be called on a group, and a way to fit it."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from wheeler.data import Group
from wheeler.evaluation.faults import Misdefined
from wheeler.fitting.context import Optimizer
from wheeler.fitting.losses import PredictionLoss
from wheeler.forms import Array
from wheeler.models.model import Model, Role
from wheeler.models.noise import Noise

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
        own: How many constants each group fits for itself.
    """

    def __init__(self, model: Model, bind: Bind | None):
        form = model.form
        self.equation, self._bind = form.predict, bind or regression
        self.own = int(model.having(Role.OWN).sum())
        self.constants, self.shared = form.constants, form.shared
        self.complexity, self.expression = form.complexity, form.expression

    def plan(self, group: Group) -> CallPlan:
        if not isinstance(group, Group):
            kind = type(group).__name__
            raise TypeError(f"the form takes a group, not a {kind}: try form.equation(X, theta)")
        plan = self._bind(self.equation, group)
        if not isinstance(plan, CallPlan):
            raise Misdefined.returning(self._bind, plan, "a wheeler.CallPlan")
        return plan

    def __call__(self, group: Group, theta: ArrayLike) -> Any:
        values, size = np.asarray(theta, dtype=float), len(self.constants)
        if values.shape != (size,):
            raise ValueError(f"theta has shape {values.shape}, and the form has {size} constants")
        return self.plan(group).predict(values)

    def __repr__(self) -> str:
        return f"<form {self.expression}>"


@dataclass(frozen=True, slots=True)
class Fitted:
    """What `fit` returns. Unless a loss or a metric was given, `loss` is the weighted sum of squares."""

    theta: Array
    pred: Any
    loss: float
    observed: Any
    weights: Array | None
    noise: Noise


class Fit(Protocol):
    """The `fit` of `score(form, group, fit)`."""

    def __call__(
        self,
        form: BoundForm,
        group: Group,
        *,
        weights: ArrayLike | None = None,
        loss: PredictionLoss | None = None,
        optimizer: str | Optimizer | None = None,
    ) -> Fitted: ...
