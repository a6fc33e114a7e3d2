"""The forms that a search starts from: the classic laws of catalogue.toml, and small EML trees."""

import itertools
import tomllib
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from importlib import resources

from wheeler import tuning
from wheeler.eml import family
from wheeler.forms import AnyForm, Form, parse, to_text
from wheeler.forms.graph import input_names, substitute, variable
from wheeler.forms.naming import lettered
from wheeler.proposers.proposal import Proposal
from wheeler.proposers.space import Space


def laws() -> dict[str, str]:
    """Each law's formula, by its name."""
    fields = tomllib.loads(resources.files(__package__).joinpath("catalogue.toml").read_text("utf-8"))
    return {name: formula for field in fields.values() for name, formula in field.items()}


def classic_laws(space: Space) -> list[Proposal]:
    """Each law on each input or pair of inputs, small forms first."""
    return sorted(_placed(space.inputs, space.taken), key=lambda law: law.form.complexity)


def eml_trees(space: Space) -> Iterator[Proposal]:
    for form in _family(space.inputs):
        yield Proposal(Form(lettered(form.graph, space.taken)[0], form.inputs), "eml", derived=True)


@cache
def _family(inputs: tuple[str, ...]) -> tuple[Form, ...]:
    """Working names depend only on the number of inputs, so later searches reuse the list."""
    return tuple(family.forms(inputs))


def given_forms(forms: Sequence[AnyForm], space: Space) -> Iterator[Proposal]:
    """A user's forms. One that is written as the catalogue has it bears that law's name."""
    for form in forms:
        law, positive = None, tuple[str, ...]()
        if isinstance(form, Form):
            graph, letters = lettered(space.in_working_names(form).graph, space.taken)
            if match := space.tool(_laws_by_text).get(to_text(graph)):
                law, positive = match.law, tuple(own for own in letters if letters[own] in match.positive)
        yield Proposal(form, "user", law, positive, keep=True)


def _laws_by_text(space: Space) -> dict[str | None, Proposal]:
    return {law.form.expression: law for law in _placed(space.inputs, space.taken)}


def _placed(inputs: tuple[str, ...], taken: Collection[str]) -> Iterator[Proposal]:
    for name, formula in laws().items():
        template = parse(formula, ("x", "z")).graph
        slots = sorted(input_names(template))
        graph, letters = lettered(template, {*taken, *slots})
        positive = tuple(new for old, new in letters.items() if old.isupper())
        # The inputs are in order of relevance, so the choices among the first few come first.
        choices = itertools.permutations(range(min(len(inputs), tuning.MOST_PLACEMENTS)), len(slots))
        for chosen in sorted(choices, key=max)[: tuning.MOST_PLACEMENTS]:
            leaves = {slot: variable(inputs[rank]) for slot, rank in zip(slots, chosen, strict=True)}
            yield Proposal(Form(substitute(graph, leaves), inputs), "catalogue", name, positive)
