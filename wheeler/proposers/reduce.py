"""Simpler forms that a fitted one hints at. Each is a proposal of its own, and has to earn its place."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from wheeler import tuning
from wheeler.fitting.tape import linear_constants
from wheeler.forms import Array, Node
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
from wheeler.proposers.proposal import Candidate, Parent, Proposal, derived, simplified
from wheeler.proposers.protocol import Context, SearchView, Task
from wheeler.proposers.sites import replaced, sites, without
from wheeler.runs.submission import Submission


class Reduction:
    """Simplifies each leader and each form on the Pareto front once, and offers the best shared constants."""

    is_waiting = False

    def __init__(self) -> None:
        self._reduced: set[Candidate] = set()
        self._offered_sharing: set[Candidate] = set()
        self._since_sharing = 0

    def propose(self, search: SearchView) -> Task | tuple[()]:
        self._since_sharing += 1
        parents = [(member, member.parent) for member in search.ranking if member.parent]
        for rank, (member, parent) in enumerate(parents):
            if search.is_closing and rank == tuning.CLOSING_LEADERS:
                break
            if member not in self._reduced and (rank < tuning.LEADERS or not member.dominated_by):
                self._reduced.add(member)
                # One of these may have been tried before, but not from so good a start.
                return Task(partial(reductions, parent, member.fit), tuning.REDUCTION_BROODS, retries=True)
            if member not in self._offered_sharing and self._may_share(member.fit, rank, search.is_closing):
                self._offered_sharing.add(member)
                self._since_sharing = 0
                return Task(partial(sharings, parent, member.fit), quotas=tuning.SHARING_QUOTAS)
        return ()

    def _may_share(self, fit: Submission, rank: int, is_closing: bool) -> bool:
        is_due = rank < tuning.SHARED_LEADERS and self._since_sharing > tuning.SHARING_EVERY
        return len(fit.rows) > 1 and (is_closing or (rank < tuning.SHARED_LAWS if fit.law else is_due))


def reductions(parent: Parent, fitted: Submission, _: Context) -> Iterator[Proposal]:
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
        choices: tuple[float, ...] = tuning.ROUND_ANGLES if name in angles else tuning.ROUND_NUMBERS
        choices = tuning.ROUND_EXPONENTS if name in exponents else choices
        typical = np.median(values)
        nearest = math.copysign(choices[np.abs(np.subtract(choices, abs(typical))).argmin()], typical)
        # Any vague constant is near some round number. Only an exponent, which has no units, may be guessed.
        is_sharp = np.median(spreads) < tuning.SHARP * abs(nearest) * math.sqrt(len(values))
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
        slack = np.fmax(np.hypot(errors[:, i], errors[:, j]), tuning.MERGE_SLACK * np.abs(theta[:, i]))
        # Two vague constants may agree by chance. Two gains are at least of one kind.
        vagueness = np.median(slack / np.abs(theta[:, i]).clip(1e-300))
        if {first, second} <= set(gains) or vagueness < tuning.MERGE_SHARP:
            for sign, twin in ((1, constant(first)), (-1, negate(constant(first)))):
                if _could_be_zero(theta[:, j] - sign * theta[:, i], slack):
                    yield {second: twin}


@np.errstate(all="ignore")
def _could_be_zero(values: Array, errors: Array) -> bool:
    """A lenient test, since a refit has the last word. An undetermined constant could be anything."""
    limit = tuning.ZERO_ERRORS + tuning.ZERO_ERRORS_BY_CHANCE / math.sqrt(len(values))
    return bool(np.median(np.nan_to_num(np.abs(values) / errors, nan=0.0)) < limit)


def sharings(parent: Parent, fitted: Submission, _: Context) -> Iterator[Proposal]:
    """The form with constants shared that hardly differ between groups: the likeliest one, two, three..."""
    form = parent.form
    scatter = {}
    for name, values, errors in zip(form.constants, fitted.theta.T, fitted.errors.T, strict=True):
        known = np.isfinite(errors) & np.isfinite(values)
        if known.sum() > 1:
            weights = (errors[known] + 1e-9 * np.abs(values[known]) + 1e-150) ** -2
            deviations = values[known] - np.average(values[known], weights=weights)
            scatter[name] = np.sum(weights * deviations**2) / (known.sum() - 1)
    limit = tuning.ALIKE_SCATTER + math.log(fitted.rows.max())
    alike = sorted((name for name in scatter if scatter[name] < limit), key=scatter.__getitem__)
    choices = [alike[:count] for count in range(1, len(alike) + 1)] + [[name] for name in alike[1:3]]
    for names in choices:
        sharing = replace(form, shared=tuple(name for name in form.constants if name in names))
        yield Proposal(sharing, fitted.origin, fitted.law, island=fitted.island, starts=parent.values)
