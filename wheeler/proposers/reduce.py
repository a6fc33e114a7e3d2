"""Simpler forms that a fitted one hints at. Each is a proposal of its own, and has to earn its place."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from wheeler.forms import Array, Form, Node
from wheeler.forms.graph import ONE, ZERO, constant, negate, number, substitute
from wheeler.proposers.proposal import Parent, Proposal, simplified, with_gains
from wheeler.proposers.sites import replaced, sites, without
from wheeler.runs.submission import Submission

ROUND_NUMBERS = np.array([0, 0.5, 1, 1.5, 2, 3, 4, math.pi, 2 * math.pi])


def reductions(parent: Parent, fitted: Submission) -> Iterator[Proposal]:
    """The form with a constant snapped to a round number, two constants merged, or a part dropped."""
    form = parent.form
    origin = fitted.origin.removesuffix("+reduce") + "+reduce"

    def proposal(graph: Node, regain: bool) -> Proposal:
        graph, starts = simplified(graph, parent.values)
        if regain:
            graph, starts = with_gains(graph, starts)
        return Proposal(Form(graph, form.inputs), origin, island=fitted.island, starts=starts, derived=True)

    yield proposal(form.graph, regain=False)  # The canonical shape may already have fewer constants.
    for changes in _replacements(fitted):
        yield proposal(substitute(form.graph, changes), regain=False)
    for path, node in sites(form.graph):
        if node.op in ("add", "multiply"):
            smaller = [without(node, index) for index in range(len(node.args))]
        else:
            smaller = list(node.args[:1])
        for part in smaller:
            yield proposal(replaced(form.graph, path, part), regain=True)


def _replacements(fitted: Submission) -> Iterator[dict[str, Node]]:
    theta, errors = fitted.theta[~fitted.failed], fitted.errors[~fitted.failed]
    snaps: dict[str, Node] = {}
    for name, values, spreads in zip(fitted.constants, theta.T, errors.T, strict=True):
        typical = np.median(values)
        nearest = math.copysign(ROUND_NUMBERS[np.argmin(np.abs(ROUND_NUMBERS - abs(typical)))], typical)
        if _could_be_zero(values - nearest, spreads + 1e-9) or np.median(
            np.abs(values - nearest)
        ) < 0.15 * abs(nearest):
            snaps[name] = number(nearest)
            yield {name: snaps[name]}
        if _could_be_zero(values, spreads):
            yield from ({name: value} for value in (ZERO, ONE, negate(ONE)))
    if len(snaps) > 1:
        yield snaps
    for i, j in itertools.combinations(range(len(fitted.constants)), 2):
        other = constant(fitted.constants[i])
        for sign, twin in ((1, other), (-1, negate(other))):
            slack = np.fmax(np.hypot(errors[:, i], errors[:, j]), 0.02 * np.abs(theta[:, i]))
            if _could_be_zero(theta[:, j] - sign * theta[:, i], slack):
                yield {fitted.constants[j]: twin}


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
        yield Proposal(Form(form.graph, form.inputs, shared), fitted.origin, fitted.law, fitted.island)
