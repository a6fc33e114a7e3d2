"""Seed forms for the search: EML trees with a gain and an offset on every edge.

A node is exp(g*u + o) - ln(h*v + p), where each child is a tree or a constant. As written, most of
those constants are redundant. So a tree is kept as a *basis*: the terms that are left once the gain
and offset of the edge above have absorbed all they can. The tree is any weighted sum of them.
"""

import itertools
from collections.abc import Iterator, Sequence

from wheeler.forms import Form, Node, canonical, constant_names, shape_key
from wheeler.forms.graph import (
    MINUS_ONE,
    ONE,
    add,
    call,
    complexity,
    constant,
    multiply,
    negate,
    power,
    variable,
    walk,
)
from wheeler.forms.naming import lettered

MAX_NODES = 3  # Uses of eml in one tree.
MAX_FORMS = 400

Basis = tuple[Node, ...]

# Placeholders: each use becomes an input or a constant of its own.
_INPUT, _FITTED = variable("x"), constant("fitted")


def forms(inputs: Sequence[str]) -> Iterator[Form]:
    """The smallest `MAX_FORMS` distinct members over these inputs, in order of complexity."""
    members: dict[str, Form] = {}
    for form in _candidates(tuple(inputs)):
        members.setdefault(shape_key(form.graph), form)
        if len(members) == MAX_FORMS:
            break
    yield from sorted(members.values(), key=lambda member: member.complexity)


def _candidates(inputs: tuple[str, ...]) -> Iterator[Form]:
    """Each tree with each choice of inputs for its leaves. An input repeats only when there are too few."""
    trees = [(root, basis, nodes) for basis, nodes in _bases().items() for root in _roots(basis)]
    # Counting nodes too keeps eml(x, y) itself ahead of the many short chains such as log(log(log(x))).
    for template, basis, _ in sorted(trees, key=lambda tree: complexity(tree[0]) + 2 * tree[2]):
        leaves = sum(node == _INPUT for node in walk(add(*basis)))
        choices = itertools.permutations(inputs, leaves)
        for choice in choices if leaves <= len(inputs) else itertools.product(inputs, repeat=leaves):
            yield _instance(template, choice, inputs)


def _bases() -> dict[Basis, int]:
    """Every tree of up to `MAX_NODES` nodes, with the fewest nodes that give it."""
    sizes: dict[Basis, int] = {(_INPUT,): 0}
    for nodes in range(1, MAX_NODES + 1):
        left = [(term, size) for child, size in sizes.items() for term in _exponentials(child)]
        right = [(term, size) for child, size in sizes.items() for term in _logarithms(child)]
        for term, _ in left + right:  # The other child is a constant, which only adds an offset.
            sizes.setdefault((term,), nodes)
        for (first, first_size), (second, second_size) in itertools.product(left, right):
            if first_size + second_size < nodes:
                sizes.setdefault((first, second), nodes)
    return sizes


def _exponentials(child: Basis) -> Iterator[Node]:
    """exp(gain*child + offset). The offset is a gain on the result, and a sum turns into a product."""
    return (multiply(*factors) for factors in itertools.product(*map(_exponentials_of_term, child)))


def _exponentials_of_term(term: Node) -> Iterator[Node]:
    if term.op != "log":
        yield call("exp", multiply(_FITTED, term))
        return
    # exp(gain*log(u)) is u**gain. An exponent has no units, so the values 1 and -1 are worth trying too.
    base = term.args[0]
    yield power(base, _FITTED)
    if base.op != "add":
        yield base
    if ONE not in base.args:  # 1/(1 + c*u) is 1/(c + u) up to a gain.
        yield power(base, MINUS_ONE)


def _logarithms(child: Basis) -> Iterator[Node]:
    """ln(gain*child + offset). A common factor is an offset on the result, so one of the two is 1."""
    first, *rest = child
    unscaled = add(first, *_weighted(rest))
    if unscaled.op == "exp":
        yield multiply(*unscaled.args[0].args[1:])
    elif unscaled.op not in ("power", "multiply"):  # Their logarithms are smaller trees.
        yield call("log", unscaled)
    # Both are needed, as the common factor cannot be negative: ln(x - 3) and ln(1 - x/3).
    yield call("log", add(_FITTED, unscaled))
    yield call("log", add(ONE, *_weighted(child)))


def _roots(basis: Basis) -> Iterator[Node]:
    """The top edge: its offset is 0, or fitted, or whatever takes the curve through the origin."""
    yield add(*_weighted(basis))
    yield add(_FITTED, *_weighted(basis))
    for u in (_INPUT, power(_INPUT, _FITTED)):  # Both are zero at the origin.
        if basis == (call("exp", multiply(_FITTED, u)),):
            yield multiply(_FITTED, add(ONE, negate(basis[0])))
        if basis == (power(add(_FITTED, u), MINUS_ONE),):  # 1/c - 1/(c + u) is u/(c + u) up to a gain.
            yield multiply(_FITTED, u, *basis)


def _weighted(terms: Sequence[Node]) -> list[Node]:
    return [multiply(_FITTED, term) for term in terms]


def _instance(template: Node, choice: tuple[str, ...], inputs: tuple[str, ...]) -> Form:
    # Cycling gives both uses of u in u/(c + u) the same input.
    graph = canonical(_fill(template, itertools.cycle(choice), constant_names(inputs)))
    return Form(lettered(graph, inputs)[0], inputs)


def _fill(node: Node, inputs: Iterator[str], constants: Iterator[str]) -> Node:
    """Give each placeholder the next input or constant."""
    if node == _INPUT:
        return variable(next(inputs))
    if node == _FITTED:
        return constant(next(constants))
    return call(node.op, *[_fill(arg, inputs, constants) for arg in node.args]) if node.args else node
