"""The built-in proposers. A new one is a file beside this, and a line here."""

from collections.abc import Callable, Collection

from wheeler.proposers.breeding import Evolution
from wheeler.proposers.catalogue import classic_laws, eml_trees
from wheeler.proposers.protocol import Listed, Proposer
from wheeler.proposers.reduce import Reduction

# In the order in which they are asked. Evolution never runs out, so it is last.
_TABLE: dict[str, Callable[[], Proposer]] = {
    "catalogue": lambda: Listed(classic_laws),
    "eml": lambda: Listed(eml_trees),
    "reduce": Reduction,
    "evolve": Evolution,
}
PROPOSERS = tuple(name for name in _TABLE if name != "reduce")  # Those that --proposers chooses among.


def with_built_in(others: Collection[Proposer], names: Collection[str]) -> list[Proposer]:
    """All of a search's proposers. Reduction comes with any other."""
    chosen = {*names, "reduce"} if names or others else ()
    return [*others, *(make() for name, make in _TABLE.items() if name in chosen)]
