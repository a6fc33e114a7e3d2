"""The cheapest way to write a family of curves, as far as a few rules of algebra lead."""

from collections.abc import Iterator

from wheeler.forms import Node
from wheeler.forms.graph import ONE, add, complexity, divide, is_reciprocal, multiply, number, operands, power
from wheeler.proposers.proposal import Values, simplified
from wheeler.proposers.sites import replaced, sites, without


def _respellings(graph: Node, values: Values) -> Iterator[tuple[Node, Values]]:
    """The same curves written in other ways, which may prove shorter once constants have merged."""
    for path, node in sites(graph):
        for part in (*_rewritten(node), *_rescaled(node)):
            yield simplified(replaced(graph, path, part), values)


def cheapest(graph: Node, values: Values) -> tuple[Node, Values]:
    """Rewrites a canonical graph for as long as that leaves it fewer constants, or else shorter."""

    def cost(spelling: tuple[Node, Values]) -> tuple[int, int]:
        return len(set(spelling[0].constants)), complexity(spelling[0])

    while (best := min([(graph, values), *_respellings(graph, values)], key=cost))[0] is not graph:
        graph, values = best
    return graph, values


def terms_of(node: Node) -> list[Node]:
    """With brackets multiplied out, where that repeats no constant."""
    if node.op == "add":
        return [term for arg in node.args for term in terms_of(arg)]
    if node.op == "power" and node.args[1].value == 2 and node.args[0].op == "add" and not node.constants:
        return [multiply(first, second) for first in node.args[0].args for second in node.args[0].args]
    for index, factor in enumerate(node.args if node.op == "multiply" else ()):
        if factor.constants == node.constants and len(terms := terms_of(factor)) > 1:
            return [each for term in terms for each in terms_of(multiply(without(node, index), term))]
    return [node]


def _is_a_power(factor: Node) -> bool:
    return factor.varies and not factor.constants and factor.size < 4


def _rescaled(node: Node) -> Iterator[Node]:
    """A sum with the inputs in one of its terms taken outside, or put in: x*(1 + z/x) is x + z."""
    base, degree = node.args if node.op == "power" else (node, ONE)
    if base.op != "add" or degree.op != "number":
        return
    scales = []
    for term in base.args:
        powers = [f for f in operands(term, "multiply") if _is_a_power(f)]
        scales += [*powers, multiply(*powers), multiply(*filter(is_reciprocal, powers))]
    for scale in dict.fromkeys(scales):
        if scale.varies:
            inside = add(*[divide(term, scale) for term in base.args])
            yield multiply(*[power(f, degree) for f in operands(scale, "multiply")], power(inside, degree))


def _rewritten(node: Node) -> Iterator[Node]:
    if node.op == "multiply":
        for index, factor in enumerate(node.args):
            if factor.op == "add":
                yield add(*[multiply(without(node, index), term) for term in factor.args])
                if powers := [f for f in node.args if _is_a_power(f)]:
                    rest = [f for f in node.args if f is not factor and not _is_a_power(f)]
                    yield multiply(add(*[multiply(*powers, term) for term in factor.args]), *rest)
        for degree in (0.5, -0.5):  # sqrt(x)*sqrt(z) is sqrt(x*z).
            roots = [f for f in node.args if f.op == "power" and f.args[1].value == degree]
            if len(roots) > 1:
                joined = power(multiply(*[root.args[0] for root in roots]), number(degree))
                yield multiply(joined, *[f for f in node.args if f not in roots])
    elif node.op == "add":
        yield add(*terms_of(node))
        for factor in dict.fromkeys(factor for term in node.args for factor in operands(term, "multiply")):
            having = [term for term in node.args if factor in operands(term, "multiply")]
            if len(having) > 1 and factor.op != "number":
                inside = [without(t, t.args.index(factor)) if t != factor else ONE for t in having]
                yield add(multiply(factor, add(*inside)), *[term for term in node.args if term not in having])
            elif factor.varies and (factor.op == "exp" or is_reciprocal(factor)):
                yield multiply(factor, add(*[divide(term, factor) for term in node.args]))
    elif node.op == "power" and node.args[0].op in ("multiply", "power"):
        parts = [f.args if f.op == "power" else (f, ONE) for f in operands(node.args[0], "multiply")]
        yield multiply(*[power(base, multiply(exponent, node.args[1])) for base, exponent in parts])
    elif node.op == "exp":
        factors = operands(node.args[0], "multiply")
        for index, factor in enumerate(factors):
            if factor.op == "log":
                yield power(factor.args[0], multiply(*factors[:index], *factors[index + 1 :]))
