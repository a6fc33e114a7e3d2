"""Where to draw each constant from, read off its place in the form.

A constant is drawn so that it matters: one added to x lands in x's range, one that multiplies t inside
exp makes the exponent of order one, one inside sin gives a frequency that the rows can show. Each rule
names an *anchor*, a part of the form that is proportional to a power of the constant, and a role that
says how large the anchor should be. Nothing depends on the data's units.
"""

from typing import NamedTuple

from wheeler.fitting.tape import Tape, linear_constants
from wheeler.forms import OPERATORS, Node
from wheeler.forms.graph import operands, walk


class _Roles(NamedTuple):
    output: int = 0  # As large as the target.
    term: int = 1  # Comparable with a sibling in the same sum.
    argument: int = 2  # Moves a function through its interesting range.
    frequency: int = 3
    phase: int = 4
    exponent: int = 5
    unit: int = 6  # Of order one.
    threshold: int = 7  # Comparable with the other side of a comparison, a minimum or a maximum.


Role = _Roles()
_BESSEL = "j0", "j1"  # They have frequencies, but no phase that repeats.
_KINKED = "less", "less_equal", "sign", "abs", "minimum", "maximum"


class StartPlan:
    """The rules for a form's nonlinear constants, in the order to draw them.

    A rule is: index, role, anchor, sibling, degree, geometric, and for a phase the angle that it shifts.
    """

    def __init__(self, graph: Node, tape: Tape):
        self.tape = tape
        self.waiting = set(tape.order[len(tape.linear) :])
        self.rules: list[float] = []
        self.frequencies: dict[str, tuple[Node, float]] = {}  # Each one's anchor and degree.
        self.phases: dict[str, int] = {}  # The register of each one's angle.
        for term in operands(graph, "add"):
            self.plan(term, Role.output, term)

    def scales(self, node: Node) -> bool:
        """Whether some constant still to be drawn can set the node's size."""
        if node.op == "multiply":
            return any(map(self.scales, node.args))
        if node.op == "add":
            return all(map(self.scales, node.args))
        if node.op == "sqrt" or (node.op == "power" and node.args[1].op == "number"):
            return self.scales(node.args[0])
        return node.op == "constant" and node.value in self.waiting

    def plan(
        self,
        node: Node,
        role: int,
        anchor: Node,
        sibling: Node | None = None,
        degree: float = 1,
        geometric: bool = False,
    ) -> None:
        """Add rules for the constants in `node`, of which `anchor` is the `degree`th power, to a factor."""
        if self.waiting.isdisjoint(node.constants):
            return
        if node.op == "constant":
            self.waiting.remove(node.value)
            registers = self.tape.registers
            places = registers[id(anchor)], registers[id(sibling or anchor)]
            self.rules += (self.tape.order.index(node.value), role, *places, degree, geometric)
            self.rules.append(self.phases.get(node.value, -1))
            if role == Role.frequency:
                self.frequencies[node.value] = anchor, degree
        elif node.op == "multiply":
            carrier = next(filter(self.scales, node.args), None)
            for factor in node.args:
                if factor is not carrier:
                    self.plan_alone(factor)
                    # In a*x**b, a is best moved in proportion: log(a) trades against b along a line.
                    geometric |= factor.op in ("exp", "power") and bool(factor.args[-1].constants)
            if carrier:
                self.plan(carrier, role, anchor, sibling, degree, geometric and carrier.op == "constant")
        elif node.op == "add":
            lead = min(node.args, key=lambda term: (not term.varies, self.scales(term)))
            if role != Role.frequency and self.scales(lead):
                lead = next((term for term in node.args if not self.scales(term)), lead)
            self.plan(lead, role, anchor, sibling, degree)
            for term in node.args:
                in_angle = Role.frequency if term.varies else Role.phase
                self.plan(term, in_angle if role == Role.frequency else Role.term, term, lead)
        elif node.op == "sqrt":
            self.plan(node.args[0], role, anchor, sibling, degree / 2)
        elif node.op == "power" and node.args[1].op == "number":
            self.plan(node.args[0], role, anchor, sibling, degree * (node.args[1].value or 1))
        elif node.op == "power":
            base, exponent = node.args
            self.plan(exponent, Role.argument if exponent.varies else Role.exponent, exponent)
            self.plan(base, Role.unit, base)
        elif node.op == "voigt":  # The place lies among the rows, and the widths are of the offsets' size.
            offset, *widths = node.args
            self.plan(offset, Role.unit, offset)
            for width in widths:
                self.plan(width, Role.term, width, offset)
        elif len(node.args) == 2:
            for own, other in (node.args, node.args[::-1]):
                self.plan(own, Role.threshold, own, other)
        else:
            periodic = OPERATORS[node.op].periodic
            for arg in node.args:
                if periodic:
                    self.phases |= dict.fromkeys(_shifts(arg), self.tape.registers[id(arg)])
                is_wave = periodic or (node.op in _BESSEL and arg.varies)
                self.plan(
                    arg, (Role.frequency if arg.varies else Role.phase) if is_wave else Role.argument, arg
                )

    def plan_alone(self, factor: Node) -> None:
        """A factor whose size another takes care of."""
        while id(factor) not in self.tape.registers:  # A denominator has no register of its own.
            factor = factor.args[0]
        self.plan(factor, Role.unit, factor)


def places_of_kinks(graph: Node) -> set[str]:
    """The constants that place a step or a corner, and so have a local minimum between any two rows."""
    return {name for node in walk(graph) if node.op in _KINKED and node.varies for name in node.constants}


def _shifts(angle: Node) -> list[str]:
    """The constants that only shift an angle: c in b*x + c, and in b*(x - c)."""
    if not angle.varies:
        return [name for name in linear_constants(angle) if angle.constants.count(name) == 1][:1]
    if angle.op == "add":
        return [name for term in angle.args for name in _shifts(term)]
    varying = [factor for factor in angle.args if factor.varies]
    return _shifts(varying[0]) if angle.op == "multiply" and len(varying) == 1 else []
