"""A number with hidden units stays in a proposed form only where the data pins it closely."""

import math

import numpy as np

from wheeler import tuning
from wheeler.forms import Array, Form
from wheeler.forms.graph import constant
from wheeler.forms.units import freed
from wheeler.inference.charges import hidden_errors
from wheeler.models.sample import Sample
from wheeler.proposers.proposal import Parent, simplified
from wheeler.proposers.sites import replaced, sites
from wheeler.proposers.space import Space


def with_loose_numbers_freed(form: Form, theta: Array, space: Space) -> Parent | None:
    """The form with constants for its hidden numbers, unless all are pinned. `theta` is the screen's."""
    if not (space.proxy and freed(form.graph).hidden and np.isfinite(theta).any()):
        return None
    sample = space.tool(_screened_sample)
    errors = hidden_errors(form, sample, theta) * math.sqrt(len(sample.y) / len(space.proxy.y))
    if (errors < tuning.PINNED).all():
        return None
    return with_numbers_freed(Parent(form, _by_name(form, theta, space)), space)


def is_odd_exponent(exponent: float) -> bool:
    """Such as 1.5 or 1.75. One of these is near any value, so it too has to be pinned."""
    return bool(exponent % 1) and abs(exponent) != 0.5


def with_odd_exponents_freed(form: Form, theta: Array, space: Space) -> Parent | None:
    """The form with constants for them, if it has any. Reduction snaps them again if their errors allow."""
    graph, values = form.graph, _by_name(form, theta, space)
    for path, node in reversed(sites(graph)):
        exponent = node.args[1].value if node.op == "power" and node.args[1].op == "number" else 1
        if is_odd_exponent(exponent):
            graph = replaced(graph, (*path, 1), constant(f"exponent at {path}"))
            values[f"exponent at {path}"] = np.full(len(space.sample), exponent)
    if graph is form.graph:
        return None
    graph, starts = simplified(graph, values)
    return Parent(Form(graph, space.inputs), starts)


def _by_name(form: Form, theta: Array, space: Space) -> dict[str, Array]:
    return dict(zip(form.constants, space.lent(theta).T, strict=True))


def with_numbers_freed(parent: Parent, space: Space) -> Parent:
    graph, hidden = freed(parent.form.graph)
    starts = {name: np.full(len(space.sample), value) for name, value in hidden.items()}
    graph, values = simplified(graph, {**parent.values, **starts})
    return Parent(Form(graph, space.inputs), values)


def _screened_sample(space: Space) -> Sample:
    assert space.proxy
    return space.proxy.take(space.screened)
