"""Mutation and crossover. The moves are formulas: `u` is the part changed, and `v` a new piece."""

import itertools
from bisect import bisect
from collections.abc import Iterator, Mapping
from random import Random
from typing import NamedTuple

from wheeler import tuning
from wheeler.fitting.tape import SLOT
from wheeler.forms import Node, parse
from wheeler.forms.graph import call, constant, input_names, number, operands, substitute, variable
from wheeler.proposers.grafting import Host, grafted
from wheeler.proposers.pieces import PIECES, arguments, pieces_by_input, pieces_on, usable
from wheeler.proposers.proposal import Parent, Proposal, Values, derived, simplified
from wheeler.proposers.protocol import Context
from wheeler.proposers.sites import Path, replaced, sites, without
from wheeler.proposers.space import Space

# How `v` may be joined to `u`, and what may be put around `u`: each with how often.
GRAFTS = {"u + a*v": 6, "u*v": 5, "u/v": 1.5, "u*(1 + a*v)": 1.5, "u/(1 + a*v)": 3, "v": 4, "a*v": 1}
WRAPS = {
    "a*u": 3, "u + a": 4, "u**a": 2, "u**2": 1.5, "sqrt(u)": 1.5, "1/u": 1, "1/(a + u)": 1, "u/(a + u)": 0.7,
    "exp(a*u)": 2, "1 - exp(a*u)": 0.5, "log(a*u)": 0.7, "log(1 + a*u)": 1, "sin(a*u)": 0.9, "cos(a*u)": 0.4,
    "tanh(a*u)": 0.7, "abs(u)": 0.2, "arctan(a*u)": 0.15, "maximum(u + a, 0)": 0.5, "maximum(u, 0)": 0.3,
    "arcsin(a*u)": 0.1,
}  # fmt: skip
SWAPPED_FUNCTIONS = ("exp", "log", "sin", "cos", "tanh", "sqrt")
EXPONENTS = (2, 3, 4, 0.5, -1, -2, -0.5)


class _Menu:
    """Formulas to draw from, each by its weight."""

    def __init__(self, weights: Mapping[Node, float]):
        self.choices, self.cumulative = list(weights), list(itertools.accumulate(weights.values()))

    @classmethod
    def of(cls, formulas: Mapping[str, float]) -> "_Menu":
        return cls({parse(formula, "uv").graph: weight for formula, weight in formulas.items()})

    def pick(self, random: Random) -> Node:
        return self.choices[bisect(self.cumulative, random.random() * self.cumulative[-1])]


class _Menus:
    """The menus, with the pieces placed on this data's inputs."""

    def __init__(self, space: Space):
        self.inputs = space.inputs
        pieces: dict[Node, float] = {}
        for formula, weight in PIECES.items():
            nodes = list(usable(formula, "piece", space))
            pieces |= {node: weight / len(nodes) for node in nodes if weight}
        self.pieces = _Menu(pieces)
        # A swap is from a flatter menu, since the common pieces have mostly been tried.
        self.pieces_in = {
            name: _Menu({each: weight**0.5 for each, weight in pieces.items() if input_names(each) == {name}})
            for name in space.inputs
        }
        self.grafts, self.wraps = _Menu.of(GRAFTS), _Menu.of(WRAPS)


class Brood(NamedTuple):
    """What to breed from. Children are at most `room` nodes larger than the parent."""

    parent: Parent
    mate: Parent
    island: int
    room: int
    far: float  # The chance that a child is made from a stepping stone, one move away and never fitted.


def children(brood: Brood, context: Context) -> Iterator[Proposal]:
    """Repeated drafts are dropped before simplifying, which is dear."""
    for moves, stone, places, values, most_nodes in _stones(brood, context):
        for _ in range(tuning.DRAFTS_PER_STONE):
            draft = moves.apply(stone, places)
            if draft.size <= most_nodes and context.is_new(draft.shape):
                yield derived(draft, values, context.space.inputs, "evolve", brood.island)


def grafts(brood: Brood, context: Context) -> list[Proposal]:
    """As `children`, but the last move leaves a slot, and every piece of one argument is tried there."""
    pieces = context.space.tool(pieces_by_input)

    def hosts() -> Iterator[Host]:
        for moves, stone, places, values, most_nodes in _stones(brood, context):
            for _ in range(tuning.HOSTS_PER_STONE):
                if (host := moves.with_a_slot(stone, places)).size >= most_nodes:
                    continue
                if moves.random.random() < tuning.ON_AN_ARGUMENT and (parts := arguments(stone)):
                    yield Host(host, values, pieces_on(moves.random.choice(parts)))
                else:
                    name = moves.random.choice([*context.space.inputs, *sorted(input_names(stone))])
                    yield Host(host, values, pieces[name])

    return grafted(hosts(), brood.island, context)


def _stones(brood: Brood, context: Context) -> Iterator[tuple["_Moves", Node, "_Places", Values, int]]:
    """Graphs to make a last move from, with the values known, and the most nodes that it may lead to."""
    graph, values = _prefixed(brood.parent, "parent ")
    mate, mate_values = _prefixed(brood.mate, "mate ")
    values = {**values, **mate_values}
    moves = _Moves(context.space.tool(_Menus), mate, Random(context.seed))
    home, most_nodes = _Places(graph), graph.size + brood.room
    for _ in range(tuning.STONES):
        if moves.random.random() >= brood.far:
            yield moves, graph, home, values, most_nodes
            continue
        stones = [moves.apply(graph, home) for _ in range(1 + (brood.room < tuning.LITTLE_ROOM))]
        stone = min(stones, key=lambda node: node.size)
        if stone.size <= most_nodes - 2:  # There is room for an operator and its operand.
            stone, known = simplified(stone, values)
            yield moves, stone, _Places(stone), known, most_nodes


def _prefixed(parent: Parent, prefix: str) -> tuple[Node, Values]:
    graph = substitute(parent.form.graph, {name: constant(prefix + name) for name in parent.form.constants})
    return simplified(graph, {prefix + name: value for name, value in parent.values.items()})


class _Places:
    def __init__(self, graph: Node):
        self.all = sites(graph)
        self.varying = [site for site in self.all if site[1].varies] or self.all


class _Moves:
    """Random changes to a graph."""

    def __init__(self, menus: _Menus, mate: Node, random: Random):
        self.menus, self.random = menus, random
        self.mate_parts = [node for _, node in _Places(mate).varying]
        self.names = (f"new {index}" for index in itertools.count())

    def apply(self, graph: Node, places: _Places) -> Node:
        random, chance = self.random, self.random.random()
        path, part = random.choice(places.varying)
        if chance < tuning.GRAFT_AT_ROOT:
            path, part = (), graph
        if chance < tuning.GRAFT:
            new = self.fill(self.menus.grafts.pick(random), u=part, v=self.piece(places))
        elif chance < tuning.WRAP:
            new = self.fill(self.menus.wraps.pick(random), u=part)
        elif chance < tuning.SWAP_PIECE and (names := sorted(input_names(part))):  # Of the same input.
            new = self.fill(self.menus.pieces_in[random.choice(names)].pick(random))
        else:
            return self.alter(graph, *random.choice(places.all), places)
        return replaced(graph, path, new)

    def with_a_slot(self, graph: Node, places: _Places) -> Node:
        path, part = self.random.choice([((), graph), *places.varying])
        return replaced(graph, path, self.fill(self.menus.grafts.pick(self.random), u=part, v=variable(SLOT)))

    def piece(self, places: _Places) -> Node:
        chance = self.random.random()
        if chance < tuning.PIECE_OF_MATE:
            return self.random.choice(self.mate_parts)
        if chance < tuning.PIECE_OF_SELF:
            return self.fill(self.random.choice(places.varying)[1])
        piece = self.fill(self.menus.pieces.pick(self.random))
        is_wrapped = chance < tuning.WRAPPED_PIECE
        return self.fill(self.menus.wraps.pick(self.random), u=piece) if is_wrapped else piece

    def fill(self, template: Node, **parts: Node) -> Node:
        """The template with these parts, and with new constants."""
        fresh = {name: constant(next(self.names)) for name in dict.fromkeys(template.constants)}
        return substitute(template, fresh | parts) if fresh or parts else template

    def alter(self, graph: Node, path: Path, part: Node, places: _Places) -> Node:
        """Change one node, or take something away."""
        random = self.random
        if part.op == "constant":
            new = random.choice([number(1), self.piece(places), call("add", part, self.gained(places))])
        elif part.op == "number":
            new = constant(next(self.names))
        elif part.op == "power" and random.random() < 0.5:
            new = call("power", part.args[0], number(random.choice(EXPONENTS)))
        elif part.op == "input":
            new = variable(random.choice(self.menus.inputs)) if random.random() < 0.5 else self.piece(places)
        elif part.op in ("add", "multiply"):
            index = random.randrange(len(part.args))
            new = without(part, index)
            if random.random() < tuning.TRADE_OPERAND:
                new = call(part.op, new, self.gained(places) if part.op == "add" else self.piece(places))
            elif part.op == "add" and random.random() < tuning.FACTOR_OUT:
                term = part.args[index]
                factor = random.choice(operands(term, "multiply")[1:] or [term])
                new = call("add", term, call("multiply", factor, new))
        else:
            new, chance = part.args[0], random.random()
            if chance < tuning.SWAP_FUNCTION:
                new = call(random.choice(SWAPPED_FUNCTIONS), new)
            elif chance < tuning.REWRAP:
                new = self.fill(self.menus.wraps.pick(random), u=new)
        return replaced(graph, path, new)

    def gained(self, places: _Places) -> Node:
        return call("multiply", constant(next(self.names)), self.piece(places))
