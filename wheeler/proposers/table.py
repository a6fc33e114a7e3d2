"""The built-in proposers. A new one is a file beside this, and a line here."""

from collections.abc import Callable, Collection
from functools import partial

from wheeler.proposers.breeding import Evolution
from wheeler.proposers.catalogue import classic_laws, eml_trees
from wheeler.proposers.protocol import Listed, Proposer
from wheeler.proposers.reduce import Reduction
from wheeler.proposers.schedule import Neighbours, Openings, Pursuits, SmallForms

PROPOSERS = ("catalogue", "eml", "evolve")  # What --proposers chooses among.
# Each with the name that brings it, in the order of asking. Evolution never runs out, so it is last.
_TABLE: list[tuple[str, Callable[[], Proposer]]] = [
    ("evolve", Openings),
    ("catalogue", lambda: Listed(partial(classic_laws, placings=slice(1)), first=True)),
    ("reduce", Reduction),
    ("evolve", SmallForms),
    ("evolve", Neighbours),
    ("evolve", Pursuits),
    ("catalogue", lambda: Listed(partial(classic_laws, placings=slice(1, None)))),
    ("eml", lambda: Listed(eml_trees)),
    ("evolve", Evolution),
]


def with_built_in(others: Collection[Proposer], names: Collection[str]) -> list[Proposer]:
    """All of a search's proposers. Reduction comes with any other."""
    chosen = {*names, "reduce"} if names or others else ()
    return [*others, *(make() for name, make in _TABLE if name in chosen)]
