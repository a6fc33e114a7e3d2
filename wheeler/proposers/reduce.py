"""Simpler forms that a fitted one hints at. Each is a proposal of its own, and has to earn its place."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from wheeler import tuning
from wheeler.fitting.tape import linear_constants
from wheeler.forms import Array, Form, Node
from wheeler.forms.graph import (
    ONE,
    ZERO,
    add,
    call,
    constant,
    negate,
    number,
    substitute,
    walk,
)
from wheeler.inference.merit import is_listed
from wheeler.proposers.pinning import is_odd_exponent, with_numbers_freed
from wheeler.proposers.proposal import Candidate, Parent, Proposal, Values, derived, simplified
from wheeler.proposers.protocol import Context, SearchView, Task
from wheeler.proposers.relations import relations
from wheeler.proposers.sites import replaced, sites, without
from wheeler.proposers.space import Space
from wheeler.proposers.spelling import cheapest
from wheeler.runs.submission import Submission


class Reduction:
    """Simplifies each leader, and each form on the Pareto front, once."""

    is_waiting = False

    def __init__(self) -> None:
        self._reduced: set[Candidate] = set()
        self._due = 0  # For any but the leader.

    def propose(self, search: SearchView) -> Task | tuple[()]:
        parents = [(member, member.parent) for member in search.ranking if member.parent]
        laws = [member for member, _ in parents if member.fit.law][: tuning.LEADERS]
        for rank, (member, parent) in enumerate(parents):
            if search.is_closing:
                is_due = rank < tuning.CLOSING_LEADERS or member in laws
            else:
                # One that fits as well as the leader is behind only by a price, which reduction may lower.
                may_lead = not member.is_a_pile and member.screened > parents[0][0].screened
                is_due = rank < tuning.LEADERS or (not member.dominated_by and rank < tuning.REDUCED_RANKS)
                is_due |= may_lead and not member.dominated_by and search.space.is_denoised
                is_due &= not search.is_seeding and (
                    search.turn >= self._due or not (rank or member.is_a_pile)
                )
            if is_due and member not in self._reduced:
                self._reduced.add(member)
                self._due = search.turn + tuning.REDUCE_EVERY
                # One of these may have been tried before, but not from so good a start.
                return Task(
                    partial(reductions, parent, member.fit), tuning.REDUCTION_BROODS, retries=True, forms=10
                )
        return ()


@np.errstate(all="ignore")
def reductions(parent: Parent, fitted: Submission, context: Context) -> list[Proposal]:
    """The form with a constant snapped or put in terms of others, or with a part dropped or rewritten."""
    source, proposals = fitted.origin.removesuffix("+reduce"), []
    for graph, values, gains in _reduced(parent, fitted, context.space):
        proposal = derived(graph, values, parent.form.inputs, f"{source}+reduce", fitted.island, gains)
        assert isinstance(proposal.form, Form)
        if is_listed(source) and not _is_a_special_case(proposal.form, parent.form):
            proposal = replace(proposal, origin="evolve+reduce")
        proposals.append(proposal)
    return proposals


def _is_a_special_case(form: Form, law: Form) -> bool:
    """One of the few that a law has. Its constants could be tied together in thousands of ways."""
    ties, law_ties = (len(each.graph.constants) - len(each.constants) for each in (form, law))
    return len(form.constants) < len(law.constants) and ties <= law_ties


def _reduced(parent: Parent, fitted: Submission, space: Space) -> Iterator[tuple[Node, Values, bool]]:
    """Graphs, their starts, and whether a term that lacks a gain is to get one."""
    graph, values = simplified(parent.form.graph, parent.values)
    yield *cheapest(graph, values), False
    theta, errors = fitted.theta[~fitted.failed], fitted.errors[~fitted.failed]
    for changes in _replacements(parent.form.graph, fitted.constants, theta, errors):
        yield substitute(parent.form.graph, changes), parent.values, False
    for changes in relations(fitted.constants, theta, errors):
        yield *cheapest(*simplified(substitute(parent.form.graph, changes), parent.values)), False
    free = with_numbers_freed(parent, space)  # A number that is pinned may still be wrong.
    yield free.form.graph, free.values, False
    for path, node in sites(graph):
        for part in _pruned(node):
            yield replaced(graph, path, part), values, True


def _pruned(node: Node) -> list[Node]:
    if node.op in ("add", "multiply"):
        return [without(node, index) for index, arg in enumerate(node.args) if arg.varies or node.op == "add"]
    if node.op == "sin" and node.args[0].op == "add":  # Its phase may be a quarter turn.
        return [node.args[0], call("cos", add(*[term for term in node.args[0].args if term.varies]))]
    return list(node.args[:1])


def _replacements(
    graph: Node, names: tuple[str, ...], theta: Array, errors: Array
) -> Iterator[dict[str, Node]]:
    exponents = {name for node in walk(graph) if node.op == "power" for name in node.args[1].constants}
    angles = {name for node in walk(graph) if node.op in ("sin", "cos") for name in node.constants}
    snaps, sure = dict[str, Node](), dict[str, Node]()
    for name, values, spreads in zip(names, theta.T, errors.T, strict=True):
        choices: tuple[float, ...] = tuning.ROUND_ANGLES if name in angles else tuning.ROUND_NUMBERS
        choices = tuning.ROUND_EXPONENTS if name in exponents else choices
        typical = np.median(values)
        nearest = math.copysign(choices[np.abs(np.subtract(choices, abs(typical))).argmin()], typical)
        # Any vague constant is near some round number. Only a whole exponent, or a root, may be guessed.
        is_odd = name in exponents and is_odd_exponent(nearest)
        allowed = tuning.SHARP_EXPONENT if is_odd else tuning.SHARP * abs(nearest)
        is_sharp = np.median(spreads) < allowed * math.sqrt(len(values))
        if is_sharp and _could_be_zero(values - nearest, spreads + 1e-9):
            sure[name] = number(nearest)
        if name in sure or (name in exponents and not is_odd):
            snaps[name] = number(nearest)
            yield {name: snaps[name]}
        if _could_be_zero(values, spreads):
            yield {name: ZERO}
        if np.isnan(spreads).mean() > 0.5:  # Undetermined: others can stand in for it.
            yield {name: ONE}
    yield from (sure, snaps)
    gains = linear_constants(graph)
    for (i, first), (j, second) in itertools.combinations(enumerate(names), 2):
        slack = np.fmax(np.hypot(errors[:, i], errors[:, j]), tuning.MERGE_SLACK * np.abs(theta[:, i]))
        # Two vague constants may agree by chance. Two gains are at least of one kind.
        vagueness = np.median(slack / np.abs(theta[:, i]).clip(1e-300))
        if {first, second} <= set(gains) or vagueness < tuning.MERGE_SHARP:
            for sign, twin in ((1, constant(first)), (-1, negate(constant(first)))):
                if _could_be_zero(theta[:, j] - sign * theta[:, i], slack):
                    yield {second: twin}


def _could_be_zero(values: Array, errors: Array) -> bool:
    """A lenient test, since a refit has the last word. An undetermined constant could be anything."""
    limit = tuning.ZERO_ERRORS + tuning.ZERO_ERRORS_BY_CHANCE / math.sqrt(len(values))
    return bool(np.median(np.nan_to_num(np.abs(values) / errors, nan=0.0)) < limit)
