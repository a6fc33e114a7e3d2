"""Checks on the options and formulas that several functions take."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from wheeler.api.equations import transform_of
from wheeler.api.named import named
from wheeler.data import Dataset
from wheeler.data.names import with_symbols
from wheeler.data.roles import Names
from wheeler.errors import InputError, suggestion
from wheeler.forms import Form, parse
from wheeler.forms.graph import input_names, substitute, variable
from wheeler.forms.parser import sides_of
from wheeler.models.model import Bounds

log = logging.getLogger("wheeler")


def names_in(names: Names | None) -> list[str]:
    """The names in an option, which is a sequence or has commas between them."""
    parts = names.split(",") if isinstance(names, str) else names or ()
    return [part.strip() for part in parts if part.strip()]


def job_count(jobs: int | None) -> int:
    """All the cores that this process may use, unless told otherwise. -1 is all too, and -2 all but one."""
    if jobs is None or jobs < 0:
        from loky import cpu_count  # It knows a container's quota.

        return max(cpu_count() + 1 + (jobs or -1), 1)
    if not 1 <= jobs <= 1024:
        raise InputError(f"--jobs must be from 1 to 1024, not {jobs}.")
    return jobs


def checked_seed(seed: int) -> int:
    if seed < 0:
        raise InputError(f"--seed must not be negative, and is {seed}.")
    return seed


def limits_in(bounds: Mapping[str, tuple[float | None, float | None]]) -> Bounds:
    """--bounds as floats, with infinity for an end that was left out."""
    limits = {}
    for name, (low, high) in bounds.items():
        limits[name] = low, high = (
            -math.inf if low is None else float(low),
            math.inf if high is None else float(high),
        )
        if not low <= high or low == math.inf or high == -math.inf:
            raise InputError(
                f"--bounds gives {name} the range {low:g} to {high:g}, which is empty. Write LOW:HIGH."
            )
    return limits


def read_formula(text: str, symbols: Mapping[str, str]) -> tuple[Form, list[str]]:
    """A formula over the table's columns, and the columns that it uses, in the table's order."""
    form = parse(with_symbols(text, symbols), list(symbols.values()))
    folded = {symbol.casefold(): symbol for symbol in symbols.values()}
    # One letter in another case is usually another quantity: t and T, k and K.
    words = [name for name in form.constants if len(name) > 1]
    meant = {name: folded[name.casefold()] for name in words if name.casefold() in folded}
    if meant and not form.graph.varies:
        form = replace(form, graph=substitute(form.graph, {name: variable(meant[name]) for name in meant}))
    for name, symbol in meant.items():
        role = "a constant, and not" if name in form.constants else "the column"
        log.warning("In the formula, %s is read as %s %s.", name, role, symbol)
    used = input_names(form.graph)
    if not used and len(form.constants) > 1:
        close = next((name for name in form.constants if name.casefold() in folded), "")
        raise InputError(f"{form} uses no column of the data. {suggestion(close, symbols.values())}")
    return form, [column for column, symbol in symbols.items() if symbol in used]


def formula_on(dataset: Dataset, text: str) -> Form:
    """A formula, or a law by its name. A search has one scale for all, so log(y) = ... is solved for y."""
    symbols = dataset.table.symbols
    transform, text = transform_of(text, symbols, dataset.target), sides_of(text)[1]
    if law := named(text, symbols):
        law = law.among(dataset.inputs, in_order=False).for_search()
    form, used = (law.form(symbols), law.columns) if law else read_formula(text, symbols)
    form = replace(form, graph=transform.solved(form.graph)) if transform else form
    return on_inputs(form, used, dataset.inputs, dataset.symbols, dataset.target)


def on_inputs(
    form: Form, used: Sequence[str], inputs: Sequence[str], symbols: Sequence[str], target: str
) -> Form:
    """The form over a dataset's inputs, which must include the columns that it uses."""
    for column in used:
        if column == target:
            raise InputError(
                f"{form} uses the target, {target!r}. If a constant is meant, give it another name."
            )
        if column not in inputs:
            raise InputError(
                f"{form} uses the column {column!r}, which is not an input. Add it to --inputs, "
                "or if a constant is meant, give it another name."
            )
    return Form(form.graph, tuple(symbols), form.shared)
