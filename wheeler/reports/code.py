"""A form as code: a Python module that needs only NumPy and at most SciPy, or a SymPy expression."""

import inspect
import math
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from wheeler.data.names import first_free
from wheeler.data.schema import Schema
from wheeler.errors import InputError
from wheeler.forms import OPERATORS, Form, evaluate
from wheeler.forms.operators import NUMPY
from wheeler.forms.printing import ATOM, Text, Written
from wheeler.inference.curves import form_of, used_inputs
from wheeler.reports.meaning import left_side
from wheeler.runs.submission import Submission

_MODULE = '''\
"""A law fitted by Wheeler, with each group's constants."""

import numpy as np
{imports}{definitions}
{meanings}
# By group: {constants}
CONSTANTS = {{
{table}}}


def {law}({arguments}):
    return {expression}


def {lookup}(group):
    """One group's constants, or an array of each for a sequence of groups."""
    rows = [CONSTANTS[str(label)] for label in np.ravel(group)]
    return np.moveaxis(np.reshape(rows, (*np.shape(group), {count})), -1, 0)


def predict({inputs}{group}{default}):
    """{target}, given a group's label or one for each row."""
{conversions}    return {law}({inputs}*{lookup}({group})){broadcast}
'''


class PythonText(Text):
    """Writes a form as NumPy code, and collects the imports that it needs."""

    def __init__(self, taken: Collection[str]):
        self.taken = taken
        self.imports: set[str] = set()
        self.definitions: set[str] = set()

    def library_name(self, name: str) -> str:
        module, _, original = (OPERATORS[name].import_path if name != "pi" else "numpy.pi").rpartition(".")
        alias = first_free(name, "{}_{}", self.taken)
        if module.startswith("wheeler"):  # The module must run without Wheeler.
            source = inspect.getsource(NUMPY[name]).replace(f"def {original}(", f"def {alias}(")
            self.definitions.add(f"\n\n{source}\n")
        else:
            self.imports.add(f"from {module} import {original}{f' as {alias}' * (alias != original)}\n")
        return alias

    def numeral(self, text: str) -> Written:
        """A number as a float, since NumPy's integers overflow and have no negative powers."""
        return repr(float(text)), ATOM


def to_python(fits: Sequence[Submission], columns: Schema) -> str:
    """A module's source. Only checked names and the parsed form become code, and labels are literals."""
    form = form_of(fits[0], columns)
    assert isinstance(form, Form)
    inputs = [form.inputs[position] for position in used_inputs(form)] or list(form.inputs)
    python = PythonText([*inputs, *form.constants])
    expression = python.write(form.graph)
    names = {columns.target_symbol: columns.target, **{symbol: columns.inputs[symbol] for symbol in inputs}}
    rows = [
        f"    {label!r}: {theta!r},\n"
        for fitted in fits
        for label, theta, failed in zip(fitted.labels, fitted.theta.tolist(), fitted.failed, strict=True)
        if not failed and all(map(math.isfinite, theta))
    ]
    meanings = [f"# {s} is the column {column!r}.\n" for s, column in names.items() if s != column]
    meanings += [
        f"# {s} is in {columns.times[name].caption}.\n" for s, name in names.items() if name in columns.times
    ]
    law = first_free("law", "{}_{}", inputs)
    return _MODULE.format(
        imports="".join(sorted(python.imports)),
        definitions="".join(sorted(python.definitions)),
        meanings="".join(meanings),
        constants=", ".join(form.constants),
        table="".join(rows),
        law=law,
        arguments=", ".join([*inputs, *form.constants]),
        expression=expression,
        lookup=first_free("constants_of", "{}_{}", inputs),
        count=len(form.constants),
        inputs="".join(f"{name}, " for name in inputs),
        group=first_free("group", "{}_{}", inputs),
        default=f"={fits[0].labels[0]!r}" if sum(len(fitted.labels) for fitted in fits) == 1 else "",
        target=left_side(fits[0], columns),
        conversions="".join(f"    {name} = np.asarray({name}, np.float64)\n" for name in inputs),
        broadcast=f" + np.zeros_like({inputs[0]})" if inputs and not form.graph.varies else "",
    )


def to_sympy(form: Form) -> Any:
    """The form as a SymPy expression, in which whole numbers, halves and pi are exact."""
    import sympy

    def exact(value: Any) -> Any:
        if not isinstance(value, float):
            return value
        if value == math.pi:
            return sympy.pi
        return sympy.Rational(value) if (2 * value).is_integer() and abs(value) < 1e6 else sympy.Float(value)

    def applied(op: str, *args: Any) -> Any:
        try:
            return OPERATORS[op].exactly(sympy, *map(exact, args))
        except (TypeError, ValueError):
            raise InputError(
                f"SymPy cannot hold {form}, which compares something that is never a real number. "
                "Use the Python export."
            ) from None

    symbols = {name: sympy.Symbol(name) for name in (*form.inputs, *form.constants)}
    return exact(evaluate(form.graph, symbols, {op: partial(applied, op) for op in OPERATORS}))
