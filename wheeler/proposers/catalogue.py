"""The classic laws of catalogue.toml, on each of the data's inputs."""

import itertools
import tomllib
from collections.abc import Collection, Iterator, Sequence
from importlib import resources

from wheeler.forms import Form, parse
from wheeler.forms.graph import input_names, substitute, variable
from wheeler.forms.naming import lettered
from wheeler.proposers.proposal import Proposal

_MOST_PAIRS = 30


def laws() -> dict[str, str]:
    """Each law's formula, by its name."""
    fields = tomllib.loads(resources.files(__package__).joinpath("catalogue.toml").read_text("utf-8"))
    return {name: formula for field in fields.values() for name, formula in field.items()}


def catalogue(inputs: Sequence[str], taken: Collection[str]) -> Iterator[Proposal]:
    """`taken` holds the names that constants must avoid."""
    for name, formula in laws().items():
        template = parse(formula, ("x", "z")).graph
        slots = sorted(input_names(template))
        graph, letters = lettered(template, {*taken, *slots})
        positive = tuple(new for old, new in letters.items() if old.isupper())
        for chosen in itertools.islice(itertools.permutations(inputs, len(slots)), _MOST_PAIRS):
            placed = substitute(graph, dict(zip(slots, map(variable, chosen), strict=True)))
            yield Proposal(Form(placed, tuple(inputs)), "catalogue", law=name, positive=positive)
