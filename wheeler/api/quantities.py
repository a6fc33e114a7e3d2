"""From --derive, --intervals and --level to a fit's quantities."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from wheeler.api.options import job_count
from wheeler.data import Dataset
from wheeler.data.attributes import attributes_of
from wheeler.data.names import RESERVED, with_symbols
from wheeler.errors import InputError, suggestion
from wheeler.fitting.effort import Effort
from wheeler.forms import AnyForm, Node, parse
from wheeler.forms.graph import input_names, substitute
from wheeler.inference.curves import Curves
from wheeler.inference.derived import Quantity
from wheeler.runs.options import QuantityOptions
from wheeler.runs.quantities import Quantities
from wheeler.runs.submission import Submission

NO_LIKELIHOOD = "this fit was by a loss or weights of the scorer's own, so it has no likelihood"


@dataclass(frozen=True)
class Request:
    """The derived quantities and intervals that are asked for. It can be checked before the fit."""

    options: QuantityOptions
    texts: Mapping[str, str]  # Each derived quantity's formula, as it is shown.
    graphs: Mapping[str, Node]  # The same, in constants and columns alone.

    @classmethod
    def of(cls, options: QuantityOptions, form: AnyForm, data: Dataset) -> "Request":
        symbols, texts, graphs = data.table.symbols, dict[str, str](), dict[str, Node]()
        # A search's constant may have the name of a column that it never saw.
        columns = [symbol for symbol in symbols.values() if symbol not in form.constants]
        for name, text in _definitions(options.derive):
            _check_name(name, form, columns, graphs)
            formula = parse(with_symbols(text, symbols), columns)
            for used in formula.constants:
                if used not in (known := [*form.constants, *graphs]):
                    hint = suggestion(used, [*known, *columns])
                    raise InputError(
                        f"--derive uses {used!r}, which is no constant of {form} and no column. {hint}"
                    )
            texts[name], graphs[name] = formula.expression, substitute(formula.graph, graphs)
            if not graphs[name].constants:
                raise InputError(
                    f"--derive gives {name} a formula with no constant of {form}. Use one in it."
                )
            _columns(data, graphs[name])
        return cls(options, texts, graphs)

    def quantity(self, curves: Curves, name: str) -> Quantity:
        if name not in self.graphs:
            return Quantity.constant(curves, name)
        return Quantity(curves, self.graphs[name], *_columns(curves.data, self.graphs[name]))

    def answered(self, curves: Curves, jobs: int | None = None) -> Submission:
        """The fit, with those quantities added."""
        fitted, level = curves.fitted, self.options.level
        if fitted.failed.all():
            return fitted
        if self.options.intervals and not curves.has_bands:
            raise InputError(f"--intervals cannot be used: {NO_LIKELIHOOD}.")
        free = [name for name in fitted.constants if name not in fitted.fixed]
        every = {name: self.quantity(curves, name) for name in (*free, *self.graphs)}
        derived = {name: every[name] for name in self.graphs}
        # A population gives its constants' typical values already, with intervals at 95%.
        typical = (every if level != 0.95 else derived) if fitted.population else {}
        found = Quantities(
            level=level,
            formulas=self.texts,
            common=tuple(name for name, each in derived.items() if each.is_common),
            values={name: each.values for name, each in derived.items()},
            errors={name: each.errors for name, each in derived.items()},
            typical={name: each.typical(level) for name, each in typical.items() if not each.is_common},
        )
        if self.options.intervals:
            from wheeler.inference.profile import intervals  # It loads the engine.

            ends = {
                name: intervals(each, level, refits(jobs))
                for name, each in every.items()
                if not each.is_fixed
            }
            found = replace(found, intervals=ends)
        return replace(fitted, quantities=found)


def refits(jobs: int | None) -> Effort:
    """The effort for the refits along a profile. A few random starts lead out of a local minimum."""
    return Effort(9, keep_branch=True, jobs=job_count(jobs))


def _definitions(derive: str | tuple[str, ...] | Mapping[str, str]) -> list[tuple[str, str]]:
    if isinstance(derive, Mapping):
        return list(derive.items())
    definitions = []
    for text in [derive] if isinstance(derive, str) else derive:
        name, equals, formula = text.partition("=")
        if not (equals and name.strip() and formula.strip()):
            raise InputError(
                f'--derive cannot be {text!r:.80}. Write NAME = FORMULA, such as "half_life = log(2)/k".'
            )
        definitions.append((name.strip(), formula))
    return definitions


def _check_name(name: str, form: AnyForm, columns: Collection[str], earlier: Collection[str]) -> None:
    if not name.isidentifier() or name in RESERVED:
        raise InputError(
            f"--derive cannot define {name!r:.60}. Make a name of letters, digits and _, such as half_life."
        )
    for kind, taken in (("a constant", form.constants), ("a column", columns), ("defined already", earlier)):
        if name in taken:
            raise InputError(f"--derive cannot define {name!r}, which is {kind}. Choose another name.")


def _columns(data: Dataset, graph: Node) -> tuple[tuple[str, ...], np.ndarray]:
    """The symbols of the columns in a formula, and their values by group."""
    symbols = tuple(sorted(input_names(graph)))
    values = attributes_of(data, symbols, "column")
    for name, column in values.items():
        if column.dtype != float:
            raise InputError(f"--derive uses the column {name!r}, which holds words. Use one of numbers.")
    return symbols, np.array(list(values.values()), float).reshape(len(symbols), len(data)).T
