"""The forms that a search starts from: the classic laws of catalogue.toml, and small EML trees."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cache

from wheeler import tuning
from wheeler.data import Dataset
from wheeler.eml import family
from wheeler.forms import AnyForm, Form, Node, to_text
from wheeler.forms.naming import lettered
from wheeler.proposers.classics import Law, classics
from wheeler.proposers.proposal import Proposal
from wheeler.proposers.space import Space


def classic_laws(space: Space, placings: slice = slice(None)) -> list[Proposal]:
    """Each law on each input or pair of inputs, the most telling inputs and the smallest forms first."""
    each = (enumerate(_placed(law, space, placings)) for law in classics() if not law.like)
    ranked = sorted(itertools.chain(*each), key=lambda placed: (placed[0] > 0, placed[1].form.complexity))
    return [law for _, law in ranked]


def pilots(data: Dataset) -> list[Form]:
    """The classic laws on these inputs, in an order that does not depend on their names."""
    space = Space(data, None)
    return [space.in_user_names(law.form) for law in classic_laws(space) if isinstance(law.form, Form)]


def eml_trees(space: Space) -> Iterator[Proposal]:
    for form in _family(space.inputs):
        yield Proposal(Form(lettered(form.graph, space.taken)[0], form.inputs), "eml", derived=True)


@cache
def _family(inputs: tuple[str, ...]) -> tuple[Form, ...]:
    """Working names depend only on the number of inputs, so later searches reuse the list."""
    return tuple(family.forms(inputs))


def given_forms(forms: Sequence[AnyForm], space: Space) -> Iterator[Proposal]:
    """A user's forms. One that is written as the catalogue has it, in any letters, bears that law's name."""
    for form in forms:
        law, positive = None, tuple[str, ...]()
        if isinstance(form, Form):
            graph, known = space.in_working_names(form).graph, space.tool(_laws_by_text)
            if match := known.get(to_text(graph)) or known.get(_in_letters(graph)):
                own = dict(zip(match.form.constants, form.constants, strict=True))
                law, positive = match.law, tuple(own[name] for name in match.positive)
        yield Proposal(form, "user", law, positive, keep=True)


def _laws_by_text(space: Space) -> dict[str, Proposal]:
    """Of laws that read alike, the one that a search tries gives the name."""
    known: dict[str, Proposal] = {}
    for law in sorted(classics(), key=lambda law: bool(law.like)):
        for each in _placed(law, space):
            assert isinstance(each.form, Form)
            known.setdefault(each.form.expression, each)
            known.setdefault(_in_letters(each.form.graph), each)
    return known


def _in_letters(graph: Node) -> str:
    return to_text(lettered(graph, ())[0])


def _placed(law: Law, space: Space, placings: slice = slice(None)) -> Iterator[Proposal]:
    inputs, names = space.inputs, law.names(space.taken)
    positive = tuple(names[name] for name in law.positive)
    # The inputs are in order of relevance, so the choices among the first few come first.
    choices = itertools.permutations(range(min(len(inputs), tuning.MOST_PLACEMENTS)), len(law.slots))
    for chosen in sorted(choices, key=max)[: tuning.MOST_PLACEMENTS][placings]:
        graph = law.placed([inputs[rank] for rank in chosen], space.taken)
        yield Proposal(Form(graph, inputs), "catalogue", law.name, positive)
