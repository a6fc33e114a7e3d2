"""Forms that the search can make, but that no one would call a law."""

import re
from collections.abc import Mapping

import numpy as np

from wheeler.data import Group
from wheeler.forms import OPERATORS, Form, evaluate
from wheeler.forms.graph import walk

# A number that is not finite, or a tiny exponent: root upon root, which ends as a step at zero.
_ABSURD = re.compile(r"[(,]-?(nan|inf),|,-?(0\.0\d+|[\d.]+e-\d+),\)")
_RADIANS_A_ROW = 10  # Even spacing resolves pi, and uneven spacing somewhat more.


def is_sensible(form: Form) -> bool:
    return form.graph.varies and not _ABSURD.search(form.graph.shape)


@np.errstate(all="ignore")
def is_aliased(form: Form, group: Group, constants: Mapping[str, float]) -> bool:
    """Whether an angle turns many times from row to row. cos(age**2) is a table of random numbers."""
    values = {**dict(zip(form.inputs, group.X.T, strict=True)), **constants}
    for node in walk(form.graph):
        if node.args and node.varies and OPERATORS[node.op].periodic:
            low, high = np.quantile(evaluate(node.args[0], values), [0.25, 0.75])
            if 2 * (high - low) > _RADIANS_A_ROW * len(group):
                return True
    return False
