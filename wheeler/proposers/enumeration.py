"""Small forms and a form's neighbours, listed in full so that the seed has no say in whether one is tried."""

import itertools
from collections.abc import Iterator
from functools import cache

from wheeler import tuning
from wheeler.fitting.tape import SLOT
from wheeler.forms import Node
from wheeler.forms.graph import (
    ONE,
    add,
    complexity,
    constant,
    input_names,
    multiply,
    number,
    power,
    substitute,
    variable,
)
from wheeler.proposers.evolve import WRAPS
from wheeler.proposers.grafting import Host, grafted
from wheeler.proposers.pieces import POWERS, SHAPES, arguments, pieces_by_input, pieces_on, placed, template
from wheeler.proposers.proposal import Parent, Proposal, derived, simplified
from wheeler.proposers.protocol import Context
from wheeler.proposers.sites import replaced, sites

_SLOT = variable(SLOT)
_JOINS = ("u*v", "u + v", "u/(1 + a*v)", "u*(1 + a*v)")  # Of a whole form and a piece.


@cache
def small_hosts(name: str) -> list[Host]:
    """A shape with a power or an offset, or under a root or a line; and two shapes, multiplied or added."""
    x = variable(name)
    powers, level = placed(POWERS, "power", x), constant("level")
    firsts, shapes = placed(SHAPES, "first", x), placed(SHAPES, "second", x)
    graphs = [_SLOT, add(_SLOT, level), *(add(each, _SLOT, level) for each in powers[:2])]
    for each in powers:
        graphs += multiply(each, _SLOT), add(multiply(each, _SLOT), level), add(each, _SLOT)
    graphs += (power(add(ONE, multiply(constant("gain"), _SLOT)), number(degree)) for degree in (-1, 0.5, 2))
    hosts = [Host(graph, {}, shapes) for graph in graphs]
    for index, first in enumerate(firsts):
        seconds = tuple(shape for shape in shapes[index:] if len(first.constants + shape.constants) < 4)
        both = multiply(first, _SLOT)
        hosts += (Host(each, {}, seconds) for each in (both, multiply(powers[0], both), add(first, _SLOT)))
    return sorted(hosts, key=lambda host: complexity(host.graph))


def small_forms(name: str, first: int, context: Context) -> list[Proposal]:
    """A part of the list for one input, which has the smallest first."""
    return grafted(small_hosts(name)[first : first + tuning.HOSTS], None, context)


def hosts_near(parent: Parent, context: Context) -> Iterator[Host]:
    """The form with a part exchanged for a piece, or with one more piece."""
    graph, values = simplified(parent.form.graph, parent.values)
    pieces = context.space.tool(pieces_by_input)
    for path, part in sites(graph):
        if len(names := input_names(part)) == 1 and path:
            yield Host(replaced(graph, path, _SLOT), values, pieces[names.pop()])
        if part.op != "multiply":
            for argument in arguments(part)[:1]:
                yield Host(replaced(graph, path, _SLOT), values, pieces_on(argument))
    for join, name in itertools.product(_JOINS, context.space.inputs[: tuning.LIBRARY_INPUTS]):
        yield Host(substitute(template(join, "join", "uv"), {"u": graph, "v": _SLOT}), values, pieces[name])


def neighbours(parent: Parent, island: int | None, context: Context) -> Iterator[Proposal]:
    hosts = list(hosts_near(parent, context))
    for first in range(0, len(hosts), tuning.HOSTS):
        yield from grafted(hosts[first : first + tuning.HOSTS], island, context)


def wrapped(parent: Parent, island: int | None, context: Context) -> Iterator[Proposal]:
    """The form with a function put around a part, or with a threshold wherever an input stands."""
    graph, values = simplified(parent.form.graph, parent.values)
    drafts: list[Node] = [
        substitute(graph, {name: placed(["maximum(x + a, 0)"], "threshold", variable(name))[0]})
        for name in sorted(input_names(graph))
    ]
    for (path, part), wrap in itertools.product(sites(graph), WRAPS):
        if part.varies:
            drafts.append(replaced(graph, path, substitute(template(wrap, "wrap", "u"), {"u": part})))
    for draft in sorted(drafts, key=complexity):
        yield derived(draft, values, context.space.inputs, "evolve", island)
