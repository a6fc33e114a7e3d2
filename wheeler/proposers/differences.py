"""Pairs of inputs of which only the difference matters, as of two positions or two frequencies."""

import itertools

import numpy as np

from wheeler import tuning
from wheeler.forms import Array, Node
from wheeler.forms.graph import add, negate, variable
from wheeler.proposers.proposal import Parent
from wheeler.proposers.space import Space
from wheeler.proposers.workbench import Draft, Workbench


def in_differences(parent: Parent, space: Space) -> Space | None:
    """The data with one input for each such pair. Any form that follows the data shows them by its slopes."""
    bench = space.tool(Workbench)
    slopes: dict[str, Array] = {}
    for site in bench.linearised(Draft(parent.form, bench.values_of(parent), 0)).sites:
        if site.node.op == "input":
            slopes[site.node.value] = slopes.get(site.node.value, 0) + site.slope

    def mismatch(pair: tuple[str, str]) -> float:
        """Unless their ratio explains the slopes better."""
        difference, ratio = (
            _sum_of(*map(slopes.__getitem__, pair)),
            _sum_of(*(slopes[x] * bench.columns[x] for x in pair)),
        )
        return difference if difference < ratio else 1.0

    inputs: dict[str, Node] = {name: variable(name) for name in space.inputs}
    for first, second in sorted(itertools.combinations(sorted(slopes), 2), key=mismatch):
        are_single = all(inputs.get(name) == variable(name) for name in (first, second))
        if are_single and mismatch((first, second)) < tuning.OPPOSITE_SLOPES:
            inputs[first] = add(variable(first), negate(inputs.pop(second)))
    return space.in_terms_of(inputs) if len(inputs) < len(space.inputs) else None


def _sum_of(first: Array, second: Array) -> float:
    """Over their difference."""
    return float(np.nan_to_num(np.abs(first + second).sum() / np.abs(first - second).sum(), nan=1))
