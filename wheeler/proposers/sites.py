"""Places in a graph, and the graph with one of them changed."""

from wheeler.forms import Node
from wheeler.forms.graph import call

Path = tuple[int, ...]  # Which argument to take at each step from the root.


def sites(node: Node, path: Path = ()) -> list[tuple[Path, Node]]:
    return [(path, node)] + [site for i, arg in enumerate(node.args) for site in sites(arg, (*path, i))]


def replaced(node: Node, path: Path, new: Node) -> Node:
    if not path:
        return new
    args = list(node.args)
    args[path[0]] = replaced(args[path[0]], path[1:], new)
    return call(node.op, *args)


def without(node: Node, index: int) -> Node:
    """A sum or product less one of its terms or factors."""
    return call(node.op, *node.args[:index], *node.args[index + 1 :])
