"""Formulas that name their target: y = ..., y ~ ... and log(y) = ..."""

import re
from collections.abc import Mapping, Sequence

from wheeler.data.names import find, matches, with_symbols
from wheeler.errors import InputError, suggestion
from wheeler.forms import parse
from wheeler.forms.graph import constant, substitute
from wheeler.forms.operators import ALIASES, FUNCTIONS
from wheeler.forms.parser import sides_of
from wheeler.forms.transform import Transform
from wheeler.runs.options import DataOptions

_RATE = re.compile(r"\w+['′]+|d\w+ */ *d\w+")
_WITH_INPUTS = re.compile(r"(\w+)\([\w, ]+\)")  # As in C(t) = ...
_ANY_TARGET = ("y", "Y")  # As in Prism, whatever the column is called.


def target_of(formulas: Sequence[str], symbols: Mapping[str, str], options: DataOptions) -> str | None:
    """The column that --target or the left sides name. They must agree."""
    target = options.target
    for formula in formulas:
        if (left := _left_side(formula, symbols)) is None:
            continue
        [name] = left.graph.constants
        if options.wide is not None:
            target = target or name
        elif not matches(name, symbols):
            if options.target is None and name not in _ANY_TARGET:
                hint = suggestion(name, symbols.values())
                raise InputError(f"The formula is for {name!r}, which is no column. {hint}")
        elif target is None:
            target = find(name, symbols)
        elif find(name, symbols) != find(target, symbols):
            raise InputError(
                f"The formula {formula!r:.80} is for {name!r}, but the target is {target!r}. Choose one."
            )
    return target


def transform_of(formula: str, symbols: Mapping[str, str], target: str) -> Transform | None:
    """The function of the target that the left side is. None if it is the target itself, or there is none."""
    target_of([formula], symbols, DataOptions(target=target))
    left = _left_side(formula, symbols)
    if left is None or not left.graph.args:
        return None
    return Transform(substitute(left.graph, {left.graph.constants[0]: constant(symbols[target])}))


def _left_side(formula: str, symbols: Mapping[str, str]) -> Transform | None:
    if (left := sides_of(formula)[0]) is None:
        return None
    if _RATE.fullmatch(left):
        raise InputError(f"{left} = ... is a differential equation. Name its time with --over.")
    if (
        (call := _WITH_INPUTS.fullmatch(left))
        and call[1] not in (*FUNCTIONS, *ALIASES)
        and left not in symbols
    ):
        left = call[1]
    # A heading such as "OD (600 nm)" may stand there as it is.
    return Transform(constant(symbols[left]) if left in symbols else parse(with_symbols(left, symbols)).graph)
