"""The smallest tree over {x, 1} that equals a target, confirmed at high precision."""

import functools
import math
import operator
from dataclasses import dataclass
from typing import Any

import mpmath
import numpy as np

from wheeler.eml.enumeration import PROBES, Trees
from wheeler.eml.protocol import DEFAULT_LEAVES, MAX_LEAVES, X_MAX, X_MIN
from wheeler.eml.target import read_target, values_at
from wheeler.errors import InputError, WheelerError
from wheeler.forms import OPERATORS, Form, evaluate, parse

_MAX_NEAR_MISSES = 50
CHECK_POINTS = 50
# A tree may differ from the target by as little as 1e-308, so more digits than that must agree.
# Twice as many are carried, since terms as large as 1e308 may cancel.
AGREED_DIGITS = 400
_mp = mpmath.MPContext()
_mp.dps = 2 * AGREED_DIGITS
# The operator table uses SymPy's names for the few things that mpmath leaves to Python.
_mp.Min, _mp.Max, _mp.Ne = min, max, operator.ne
_mp.Piecewise = lambda *cases: next(value for value, applies in cases if applies)
_TOLERANCE = _mp.mpf(10) ** -AGREED_DIGITS


@dataclass(frozen=True)
class ExactTree:
    """The outcome of a search for an exact tree."""

    target: str
    tree: str | None  # None when there is none of up to `max_leaves` leaves.
    leaves: int | None
    max_leaves: int


def find(target: str, max_leaves: int = DEFAULT_LEAVES) -> ExactTree:
    """Search by rising size for a tree that stays real and equals `target` from X_MIN to X_MAX."""
    if not 1 <= max_leaves <= MAX_LEAVES:
        raise InputError(f"The size limit must be from 1 to {MAX_LEAVES} leaves, not {max_leaves}.")
    form = read_target(target)
    trees = Trees()
    near_misses = []
    for leaves in range(1, max_leaves + 1):
        for tree in trees.matching(values_at(form, PROBES), leaves):
            if agree(parse(tree, inputs=("x",)), form):
                return ExactTree(form.expression, tree, leaves, max_leaves)
            near_misses.append(tree)
            if len(near_misses) == _MAX_NEAR_MISSES:
                raise WheelerError(
                    f"{form} shares nine digits with {near_misses[0]} without being equal to it. The search "
                    "cannot tell the two apart, so it stopped. If a number in the target is rounded, "
                    "write it exactly, such as 1/3."
                )
    return ExactTree(form.expression, None, None, max_leaves)


def agree(tree: Form, target: Form) -> bool:
    """Whether both are real and share `AGREED_DIGITS` digits at points that the search never saw."""
    for x in np.random.default_rng(0).uniform(X_MIN, X_MAX, CHECK_POINTS):
        try:
            found, wanted = (_exact(evaluate(f.graph, {"x": _mp.mpf(x)}, _FUNCTIONS)) for f in (tree, target))
        except ArithmeticError:
            return False
        if not abs(found - wanted) <= _TOLERANCE * (abs(wanted) or 1):
            return False
    return True


def _exact(value: Any) -> Any:
    """A formula's number as it was meant: 0.1 is a tenth, not the nearest float."""
    if not isinstance(value, float):
        return value
    return math.copysign(1, value) * _mp.pi if abs(value) == math.pi else _mp.mpf(repr(value))


def _in_the_reals(op: str, *args: Any) -> Any:
    result = _mp.convert(OPERATORS[op].exactly(_mp, *map(_exact, args)))
    if result.imag:
        raise ArithmeticError
    return result


def _log(value: Any) -> Any:
    if value < _TOLERANCE:  # Zero, but for rounding.
        raise ArithmeticError
    return _mp.log(_exact(value))


_FUNCTIONS = {op: functools.partial(_in_the_reals, op) for op in OPERATORS} | {"log": _log}
