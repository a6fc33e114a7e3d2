"""The operator table: everything that a form may be built from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True, slots=True)
class Operator:
    name: str  # As written in a formula, and as NumPy has it.
    arity: int
    cost: int  # What one use adds to a form's complexity.
    parity: Literal["odd", "even", None] = None
    periodic: bool = False


OPERATORS = {
    operator.name: operator
    for operator in (
        # A graph's sums and products take any number of arguments; `a - b` and `a/b` are made of them.
        Operator("add", 2, 1),
        Operator("multiply", 2, 1),
        Operator("power", 2, 1),
        Operator("less", 2, 1),
        Operator("less_equal", 2, 1),
        Operator("exp", 1, 2),
        Operator("log", 1, 2),
        Operator("log10", 1, 2),
        Operator("log2", 1, 2),
        Operator("log1p", 1, 4),
        Operator("expm1", 1, 4),
        Operator("sqrt", 1, 2),
        Operator("cbrt", 1, 3, "odd"),
        Operator("sin", 1, 3, "odd", periodic=True),
        Operator("cos", 1, 3, "even", periodic=True),
        Operator("tan", 1, 4, "odd", periodic=True),
        Operator("sinh", 1, 4, "odd"),
        Operator("cosh", 1, 4, "even"),
        Operator("tanh", 1, 3, "odd"),
        Operator("arctan", 1, 4, "odd"),
        Operator("abs", 1, 3, "even"),
        Operator("sign", 1, 4, "odd"),
        Operator("minimum", 2, 4),
        Operator("maximum", 2, 4),
        Operator("where", 3, 4),
    )
}

INFIX = ("add", "multiply", "power", "less", "less_equal")
FUNCTIONS = tuple(name for name in OPERATORS if name not in INFIX)

NUMPY: dict[str, Callable[..., Any]] = {name: getattr(np, name) for name in OPERATORS} | {
    # Booleans would add as "or".
    "less": lambda a, b: np.less(a, b) * 1.0,
    "less_equal": lambda a, b: np.less_equal(a, b) * 1.0,
}
