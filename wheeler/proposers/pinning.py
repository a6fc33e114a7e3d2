"""A number with hidden units stays in a proposed form only where the data pins it closely."""

import math

import numpy as np

from wheeler import tuning
from wheeler.forms import Array, Form
from wheeler.forms.units import freed
from wheeler.inference.charges import hidden_errors
from wheeler.models.sample import Sample
from wheeler.proposers.proposal import Parent, simplified
from wheeler.proposers.space import Space


def with_loose_numbers_freed(form: Form, theta: Array, space: Space) -> Parent | None:
    """The form with constants for its hidden numbers, unless all are pinned. `theta` is the screen's."""
    if not (space.proxy and freed(form.graph).hidden and np.isfinite(theta).any()):
        return None
    sample = space.tool(_screened_sample)
    errors = hidden_errors(form, sample, theta) * math.sqrt(len(sample.y) / len(space.proxy.y))
    if (errors < tuning.PINNED).all():
        return None
    return with_numbers_freed(
        Parent(form, dict(zip(form.constants, space.lent(theta).T, strict=True))), space
    )


def with_numbers_freed(parent: Parent, space: Space) -> Parent:
    graph, hidden = freed(parent.form.graph)
    starts = {name: np.full(len(space.sample), value) for name, value in hidden.items()}
    graph, values = simplified(graph, {**parent.values, **starts})
    return Parent(Form(graph, space.inputs), values)


def _screened_sample(space: Space) -> Sample:
    assert space.proxy
    return space.proxy.take(space.screened)
