"""A graph flattened into instructions for the interpreter, with common subexpressions merged."""

from collections import namedtuple
from collections.abc import Collection, Sequence
from typing import Any

from wheeler.errors import InputError
from wheeler.fitting.special import SPECIAL, address_of
from wheeler.forms import OPERATORS, Node
from wheeler.forms.graph import crossings, operands, walk
from wheeler.forms.parser import MAX_NODES

_OF_THE_TAPE = "constant", "number", "input", "divide", "guard", "penalty"
OPCODES = {name: code for code, name in enumerate([*OPERATORS, *_OF_THE_TAPE])}
Op: Any = namedtuple("Op", OPCODES)(**OPCODES)  # Numba reads a named tuple as constants.

MAX_INSTRUCTIONS = 4 * MAX_NODES

# An instruction's stage: what it depends on, and so when it has to be run again.
FIXED, NONLINEAR, LINEAR = range(3)

SLOT = "the slot"  # An input that stands for a piece with constants of its own. See splicing.py.


def linear_constants(node: Node) -> list[str]:
    """Constants in which the node is jointly linear, so that least squares gives them directly."""
    if node.op == "constant":
        return [node.value]
    if not node.constants or node.op not in ("add", "multiply"):
        return []
    found = [linear_constants(arg) for arg in node.args]
    repeats = len(set(node.constants)) < len(node.constants)
    if node.op == "add":
        names = [name for part in found for name in part]
        if not repeats:
            return names
        spoilt = {
            name
            for arg, part in zip(node.args, found, strict=True)
            for name in arg.constants
            if name not in part
        }
        return [name for name in dict.fromkeys(names) if name not in spoilt]
    if repeats:
        found = [
            [name for name in part if arg.constants.count(name) == node.constants.count(name)]
            for arg, part in zip(node.args, found, strict=True)
        ]
    return max(found, key=len)


class Tape:
    """Instruction i is (opcode, three argument registers, stage, number), and writes register i.

    The constants come first, in `order`: the linear ones, then the rest. The output comes last.
    The number of a special function is the address of its compiled code.
    """

    def __init__(
        self,
        graph: Node,
        inputs: Sequence[str],
        searched: Collection[str] = (),
        penalties: Sequence[Node] = (),
    ):
        """`searched` names constants that must not be solved for linearly, such as bounded ones."""
        for penalty in penalties:
            searched = *searched, *penalty.constants
        self.linear = [name for name in linear_constants(graph) if name not in searched]
        self.order = list(dict.fromkeys([*self.linear, *graph.constants]))
        self.code: list[float] = []
        self.registers: dict[int, int] = {}  # By the id of a node.
        self._stages: list[int] = []
        self._known: dict[tuple[Any, ...], int] = {}
        self._inputs, self._uses = inputs, graph.constants
        for index in range(len(self.order)):
            self._append(Op.constant, index, -1, 0, LINEAR if index < len(self.linear) else NONLINEAR, 0)
        for penalty in penalties:
            self._append(Op.penalty, self._visit(penalty), -1, 0, NONLINEAR, 0)
        output = self._visit(graph)
        if output != len(self._stages) - 1:
            self._append(Op.multiply, output, self._number(1.0), 0, self._stages[output], 0)

    def _append(self, *instruction: Any) -> int:
        if len(self._stages) == MAX_INSTRUCTIONS:  # The kernels check no bounds.
            raise InputError("The formula has too many nested powers and divisions. Write it more simply.")
        self.code += instruction
        self._stages.append(instruction[4])
        return len(self._stages) - 1

    def _emit(self, op: int, a: int, b: int = -1, c: int = -1, *, address: float = 0.0) -> int:
        register = self._known.get((op, a, b, c))
        if register is None:
            stages = self._stages
            stage = max(stages[a], stages[b] if b >= 0 else FIXED, stages[c] if c >= 0 else FIXED)
            register = self._known[op, a, b, c] = self._append(op, a, b, max(c, 0), stage, address)
        return register

    def _leaf(self, op: int, index: int, value: float, stage: int = FIXED) -> int:
        register = self._known.get((op, index, value))
        if register is None:
            register = self._known[op, index, value] = self._append(op, index, -1, 0, stage, value)
        return register

    def _number(self, value: float) -> int:
        return self._leaf(Op.number, 0, value)

    def _visit(self, node: Node) -> int:
        op = node.op
        if op == "constant":
            register = self.order.index(node.value)
        elif op == "input":
            stage = NONLINEAR if node.value == SLOT else FIXED
            register = self._leaf(Op.input, self._inputs.index(node.value), 0, stage)
        elif op == "number":
            register = self._number(node.value)
        elif op == "add":
            register = self._visit(node.args[0])
            for term in node.args[1:]:
                register = self._emit(Op.add, register, self._visit(term))
        elif op == "multiply" or (op == "power" and node.args[1].value in _SMALL_POWERS):
            register = self._product(node)
        elif op == "power":
            base, exponent = map(self._visit, node.args)
            register = self._emit(Op.power, base, exponent, self._emit(Op.log, self._emit(Op.abs, base)))
            if node.args[0].op != "input":
                self._watch(node.args[0], only_if=self._emit(Op.less, exponent, self._number(0.0)))
        else:
            address = address_of(op) if op in SPECIAL else 0.0
            register = self._emit(OPCODES[op], *map(self._visit, node.args), address=address)
            if op == "log" and node.args[0].op != "add":  # A sum that changed sign would be NaN anyway.
                self._watch(node.args[0])
        self.registers[id(node)] = register
        return register

    def _watch(self, node: Node, only_if: int | None = None) -> None:
        """The form has a pole if this node, already on the tape, passes through zero."""
        for part in crossings(node):
            register = self.registers[id(part)]
            if only_if is not None:
                register = self._emit(Op.multiply, register, only_if)
            if (Op.guard, register) not in self._known:
                guard = Op.guard, register, -1, self._may_cancel(part), NONLINEAR, 0
                self._known[Op.guard, register] = self._append(*guard)

    def _may_cancel(self, part: Node) -> bool:
        """Whether its zero might be met by another's. Not if a constant moves it alone, or if it has many."""
        for term in part.args if part.op == "add" else ():
            for factor in operands(term, "multiply"):
                if factor.op == "constant" and self._uses.count(factor.value) == 1:
                    return False
        return not any(node.args and OPERATORS[node.op].periodic for node in walk(part))

    def _product(self, node: Node) -> int:
        """Factors are taken by stage, so that those which seldom change are multiplied once."""
        parts = []
        for factor in operands(node, "multiply"):
            if factor.op == "power" and factor.args[1].value in _SMALL_POWERS:
                register, below = self._raised(*factor.args), factor.args[1].value < 0
            else:
                register, below = self._visit(factor), False
            parts.append((self._stages[register], below, register))
        parts.sort()
        top = next((part for part in parts if not part[1]), None)
        result = top[2] if top else self._number(1.0)
        for part in parts:
            if part is not top:
                result = self._emit(Op.divide if part[1] else Op.multiply, result, part[2])
        return result

    def _raised(self, base: Node, exponent: Node) -> int:
        """base**|exponent| by multiplication and roots."""
        register = self._visit(base)
        if exponent.value < 0:
            self._watch(base)
        whole, half = divmod(abs(exponent.value), 1)
        result = self._emit(Op.sqrt, register) if half else register
        for _ in range(int(whole) - (not half)):
            result = self._emit(Op.multiply, result, register)
        return result


_SMALL_POWERS = {sign * size for sign in (1, -1) for size in (0.5, 1, 1.5, 2, 3, 4, 5)}
