"""Products of powers of the inputs, whose exponents are fitted as real numbers and then rounded.

A law of many inputs is mostly made of such products. To guess one takes a lucky move for each input, but
its exponents can be found all at once by least squares.
"""

from collections import ChainMap
from collections.abc import Iterator

import numpy as np

from wheeler import tuning
from wheeler.forms import Array, Node
from wheeler.forms.graph import add, call, constant, multiply, number, operands, power, substitute, variable
from wheeler.proposers.space import Space
from wheeler.proposers.workbench import Change, Draft, Workbench


class Logarithms:
    """Those of the inputs' sizes, centred so that an exponent hardly trades against a gain."""

    def __init__(self, space: Space):
        bench = space.tool(Workbench)
        sizes = {name: np.abs(column) for name, column in bench.columns.items()}
        usable = [name for name, size in sizes.items() if size.all() and np.ptp(size, axis=1).all()]
        self.inputs = usable[: tuning.LIBRARY_INPUTS]
        self.signed = [name for name in self.inputs if (bench.columns[name] < 0).any()]
        self.centres = np.array([np.median(sizes[name]) for name in self.inputs])
        self.values = np.log(
            [sizes[name] / centre for name, centre in zip(self.inputs, self.centres, strict=True)]
        ).reshape(-1, *bench.y.shape)
        self.nodes = [
            call("log", call("abs", multiply(number(1 / centre), variable(name))))
            for name, centre in zip(self.inputs, self.centres, strict=True)
        ]

    def roundings(self, exponents: Array, label: str) -> list[Change]:
        """The product with these exponents, one row for each input: whole, in halves, and nearly as they are.

        Each has a gain called `label`, and is 1 where the inputs are at their centres.
        """
        typical = np.median(exponents, axis=1)
        halves = np.round(2 * typical) / 2
        is_round = np.abs(exponents - halves[:, None]).mean(axis=1) < tuning.ROUND_ENOUGH
        choices = np.round(typical), halves, np.where(is_round, halves, np.nan)
        return [self._product(choice, exponents, label) for choice in choices]

    def _product(self, degrees: Array, fitted: Array, label: str) -> Change:
        factors, values = [constant(label)], {}
        for name, degree, own in zip(self.inputs, degrees, fitted, strict=True):
            base = call("abs", variable(name)) if name in self.signed and degree % 2 else variable(name)
            values[f"{label} {name}"] = own
            factors.append(power(base, constant(f"{label} {name}") if np.isnan(degree) else number(degree)))
        used = np.where(np.isnan(degrees[:, None]), fitted, degrees[:, None])
        return multiply(*factors), values | {label: np.exp(-np.log(self.centres) @ used)}


def refitted(draft: Draft, space: Space, suffix: str) -> Iterator[Change]:
    """The form with the exponents in all its products fitted afresh, and rounded."""
    bench, logs, slots = space.tool(Workbench), space.tool(Logarithms), list[str]()
    template = _with_slots(draft.form.graph, slots, suffix)
    count = len(slots) * len(logs.inputs) + len(set(template.constants))
    if not logs.inputs or count > min(tuning.MOST_REFITTED, bench.sizes.min() // 2):
        return
    ones, names = np.ones(len(bench.sizes)), {slot: [f"{slot} {x}" for x in logs.inputs] for slot in slots}
    real = {slot: call("exp", add(*map(multiply, map(constant, names[slot]), logs.nodes))) for slot in slots}
    starts = dict.fromkeys(template.constants, ones) | {
        name: 0 * ones for slot in slots for name in names[slot]
    }
    fitted = bench.fit(substitute(template, real), {**starts, **draft.values}).values
    if not np.isfinite(list(fitted.values())).all():
        return
    by_slot = [logs.roundings(np.array([fitted[name] for name in names[s]]), f"{s} gain") for s in slots]
    for choice in zip(*by_slot, strict=True):
        products, values = zip(*choice, strict=True)
        yield substitute(template, dict(zip(slots, products, strict=True))), ChainMap(*values, dict(fitted))


def _with_slots(node: Node, slots: list[str], suffix: str, skips_first: bool = False) -> Node:
    """The sum with a placeholder as one more factor of each term, at every depth.

    In a sum that is itself a factor, the first term gets none: the product around it can stand in.
    """
    terms = []
    for index, term in enumerate(operands(node, "add")):
        factors = [_inside(factor, slots, suffix) for factor in operands(term, "multiply")]
        if index or not skips_first:
            slots.append(f"slot {len(slots)} {suffix}")
            factors.append(variable(slots[-1]))
            if all(factor.varies or not factor.constants for factor in factors):
                factors.append(constant(f"{slots[-1]} scale"))
        terms.append(multiply(*factors))
    return add(*terms)


def _inside(factor: Node, slots: list[str], suffix: str) -> Node:
    if not (factor.args and factor.varies):
        return factor
    if factor.op == "add":
        return _with_slots(factor, slots, suffix, skips_first=True)
    if factor.op in ("power", "abs"):
        return call(factor.op, _inside(factor.args[0], slots, suffix), *factor.args[1:])
    return call(factor.op, _with_slots(factor.args[0], slots, suffix), *factor.args[1:])
