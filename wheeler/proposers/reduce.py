"""Simpler forms that a fitted one hints at. Each is a proposal of its own, and has to earn its place."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from wheeler.fitting.tape import linear_constants
from wheeler.forms import Array, Form, Node
from wheeler.forms.graph import (
    ONE,
    ZERO,
    add,
    call,
    constant,
    divide,
    is_reciprocal,
    multiply,
    negate,
    number,
    operands,
    power,
    substitute,
    walk,
)
from wheeler.proposers.proposal import Parent, Proposal, derived, simplified
from wheeler.proposers.sites import replaced, sites, without
from wheeler.runs.submission import Submission

ROUND_NUMBERS = np.array([0.5, 1, 2])
ROUND_ANGLES = np.array([0.5, 1, 2, math.pi, math.tau])
ROUND_EXPONENTS = np.array([0.5, 1, 1.5, 2, 3, 4, 5, 6])


def reductions(parent: Parent, fitted: Submission) -> Iterator[Proposal]:
    """The form with a constant snapped to a round number, two merged, or a part dropped or rewritten."""
    form = parent.form
    origin = fitted.origin.removesuffix("+reduce") + "+reduce"

    # With no change at all, the canonical shape may already have fewer constants.
    for changes in ({}, *_replacements(form.graph, fitted)):
        yield derived(
            substitute(form.graph, changes), parent.values, form.inputs, origin, fitted.island, gains=False
        )
    graph, values = simplified(form.graph, parent.values)
    for path, node in sites(graph):
        for part in _pruned(node):
            yield derived(replaced(graph, path, part), values, form.inputs, origin, fitted.island)
        for part in _rewritten(node):
            yield derived(
                replaced(graph, path, part), values, form.inputs, origin, fitted.island, gains=False
            )


def _pruned(node: Node) -> list[Node]:
    if node.op in ("add", "multiply"):
        return [without(node, index) for index, arg in enumerate(node.args) if arg.varies or node.op == "add"]
    if node.op == "sin" and node.args[0].op == "add":  # Its phase may be a quarter turn.
        return [node.args[0], call("cos", add(*[term for term in node.args[0].args if term.varies]))]
    return list(node.args[:1])


def _rewritten(node: Node) -> Iterator[Node]:
    """The same curves written another way, which may prove shorter once constants have merged."""
    if node.op == "multiply":
        for index, factor in enumerate(node.args):
            if factor.op == "add":
                yield add(*[multiply(without(node, index), term) for term in factor.args])
    elif node.op == "add":
        for factor in dict.fromkeys(factor for term in node.args for factor in operands(term, "multiply")):
            having = [term for term in node.args if factor in operands(term, "multiply")]
            if len(having) > 1 and factor.op != "number":
                inside = [without(t, t.args.index(factor)) if t != factor else ONE for t in having]
                yield add(multiply(factor, add(*inside)), *[term for term in node.args if term not in having])
            elif factor.varies and (factor.op == "exp" or is_reciprocal(factor)):
                yield multiply(factor, add(*[divide(term, factor) for term in node.args]))
    elif node.op == "power" and node.args[0].op in ("multiply", "power"):
        parts = [f.args if f.op == "power" else (f, ONE) for f in operands(node.args[0], "multiply")]
        yield multiply(*[power(base, multiply(exponent, node.args[1])) for base, exponent in parts])
    elif node.op == "exp":
        factors = operands(node.args[0], "multiply")
        for index, factor in enumerate(factors):
            if factor.op == "log":
                yield power(factor.args[0], multiply(*factors[:index], *factors[index + 1 :]))


def _replacements(graph: Node, fitted: Submission) -> Iterator[dict[str, Node]]:
    theta, errors = fitted.theta[~fitted.failed], fitted.errors[~fitted.failed]
    exponents = {name for node in walk(graph) if node.op == "power" for name in node.args[1].constants}
    angles = {name for node in walk(graph) if node.op in ("sin", "cos") for name in node.constants}
    snaps: dict[str, Node] = {}
    for name, values, spreads in zip(fitted.constants, theta.T, errors.T, strict=True):
        choices = ROUND_EXPONENTS if name in exponents else ROUND_ANGLES if name in angles else ROUND_NUMBERS
        typical = np.median(values)
        nearest = math.copysign(choices[np.argmin(np.abs(choices - abs(typical)))], typical)
        # Any vague constant is near some round number. Only an exponent, which has no units, may be guessed.
        is_sharp = np.median(spreads) < 0.04 * abs(nearest) * math.sqrt(len(values))
        if name in exponents or (is_sharp and _could_be_zero(values - nearest, spreads + 1e-9)):
            snaps[name] = number(nearest)
            yield {name: snaps[name]}
        if _could_be_zero(values, spreads):
            yield {name: ZERO}
        if np.isnan(spreads).mean() > 0.5:  # Undetermined: others can stand in for it.
            yield {name: ONE}
    if len(snaps) > 1:
        yield snaps
    gains = linear_constants(graph)
    for (i, first), (j, second) in itertools.combinations(enumerate(fitted.constants), 2):
        slack = np.fmax(np.hypot(errors[:, i], errors[:, j]), 0.02 * np.abs(theta[:, i]))
        # Two vague constants may agree by chance. Two gains are at least of one kind.
        if {first, second} <= set(gains) or np.median(slack / np.abs(theta[:, i]).clip(1e-300)) < 0.05:
            for sign, twin in ((1, constant(first)), (-1, negate(constant(first)))):
                if _could_be_zero(theta[:, j] - sign * theta[:, i], slack):
                    yield {second: twin}


def _could_be_zero(values: Array, errors: Array) -> bool:
    """A lenient test, since a refit has the last word. An undetermined constant could be anything."""
    with np.errstate(all="ignore"):
        return bool(
            np.median(np.nan_to_num(np.abs(values) / errors, nan=0.0)) < 2 + 3 / math.sqrt(len(values))
        )


def sharings(form: Form, fitted: Submission) -> Iterator[Proposal]:
    """The form with constants shared that hardly differ between groups: the likeliest one, two, three..."""
    scatter = {}
    for name, values, errors in zip(form.constants, fitted.theta.T, fitted.errors.T, strict=True):
        known = np.isfinite(errors) & np.isfinite(values)
        if known.sum() > 1:
            weights = (errors[known] + 1e-9 * np.abs(values[known]) + 1e-150) ** -2
            deviations = values[known] - np.average(values[known], weights=weights)
            scatter[name] = np.sum(weights * deviations**2) / (known.sum() - 1)
    alike = sorted(
        (name for name in scatter if scatter[name] < 4 + math.log(fitted.rows.max())), key=scatter.__getitem__
    )
    choices = [alike[:count] for count in range(1, len(alike) + 1)] + [[name] for name in alike[1:3]]
    for names in choices:
        shared = tuple(name for name in form.constants if name in names)
        yield Proposal(Form(form.graph, form.inputs, shared), fitted.origin, fitted.law, island=fitted.island)
