"""A Python function becomes a graph. Its syntax tree is interpreted, within bounds; nothing is executed."""

import ast
import itertools
import time
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from wheeler.forms import Node
from wheeler.forms.graph import ONE, constant, has_comparison, is_finite, number, variable
from wheeler.llm.symbolic import (
    BUILTINS,
    NUMPY,
    OPERATIONS,
    Untraceable,
    Vector,
    items,
    multiply,
    where,
    whole,
)

MAX_STEPS = 20_000
MAX_SECONDS = 2.0  # Of this thread's own time: a step may work on many large graphs at once.
MAX_CALL_DEPTH = 8

Scope = dict[str, Any]


class _Params(Vector):
    """Models count past its end, and unpack fewer names than it holds. Both are clear enough."""


def _param(index: int) -> Node:
    return constant(f"params[{index}]")


def trace(module: ast.Module, inputs: Sequence[str], params: int) -> Node:
    """The value of the module's `equation`, given `params` constants. Raises Untraceable or Refusal."""
    return _finite(_returned(module, inputs, params))


def trace_several(module: ast.Module, inputs: Sequence[str], params: int) -> list[Node]:
    """The same, of a function that may return a tuple, a list or an array."""
    result = _returned(module, inputs, params)
    return list(map(_finite, result if isinstance(result, tuple) else [result]))


def _returned(module: ast.Module, inputs: Sequence[str], params: int) -> Any:
    scope = dict(BUILTINS)
    try:
        _Tracer().run(module.body, scope)
        return scope["equation"](*map(variable, inputs), _Params(map(_param, range(params))))
    except (TypeError, ValueError, LookupError, ArithmeticError, RecursionError):
        raise Untraceable from None  # If it is a mistake, running the function will name it.


def _finite(result: Any) -> Node:
    if not isinstance(result, Node) or not is_finite(result):
        raise Untraceable
    return result


class _Tracer:
    """Values are graphs, tuples of values, and functions. None is ever changed, so a scope can be copied."""

    def __init__(self) -> None:
        self.steps = self.depth = 0
        self.deadline = time.thread_time() + MAX_SECONDS

    def step(self) -> None:
        self.steps += 1
        if self.steps > MAX_STEPS or time.thread_time() > self.deadline:
            raise Untraceable

    def run(self, statements: Sequence[ast.stmt], scope: Scope) -> Any:
        """What the statements return, or None."""
        for position, statement in enumerate(statements):
            self.step()
            match statement:
                case ast.Return(ast.expr() as value):
                    return self.value(value, scope)
                case ast.Assign(targets, value):
                    result = self.value(value, scope)
                    for target in targets:
                        self.assign(target, result, scope)
                case ast.AugAssign(target, operator, value):
                    self.assign(target, self.value(ast.BinOp(target, operator, value), scope), scope)
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [item])):
                    scope[name] = (*items(scope[name]), self.value(item, scope))
                case ast.FunctionDef(name, arguments, body):
                    scope[name] = self.function(arguments, body, scope)
                case ast.For(target, sequence, body, []):
                    for item in items(self.value(sequence, scope)):
                        self.assign(target, item, scope)
                        if (result := self.run(body, scope)) is not None:
                            return result
                case ast.If():
                    return self.branch(statement, statements[position + 1 :], scope)
                case ast.Pass():
                    pass
                case _:
                    raise Untraceable
        return None

    def branch(self, statement: ast.If, rest: Sequence[ast.stmt], scope: Scope) -> Any:
        """An `if` on a column takes both ways, and each row gets its own."""
        condition = self.value(statement.test, scope)
        if not isinstance(condition, Node):
            raise Untraceable
        if condition.op == "number":
            return self.run([*(statement.body if condition.value else statement.orelse), *rest], scope)
        yes, no = dict(scope), dict(scope)
        if any(isinstance(node, ast.Return) for node in ast.walk(statement)):
            returned = self.run([*statement.body, *rest], yes), self.run([*statement.orelse, *rest], no)
            return where(condition, *returned)
        self.run(statement.body, yes)
        self.run(statement.orelse, no)
        for name in yes.keys() & no.keys():
            if yes[name] is not no[name]:
                scope[name] = where(condition, yes[name], no[name])
        return self.run(rest, scope)

    def assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        match target:
            case ast.Name(name):
                scope[name] = value
            case ast.Tuple([*names, ast.Starred(others)]):
                parts = (*items(value)[: len(names)], value[len(names) :])
                self.assign(ast.Tuple([*names, others]), parts, scope)
            case ast.Tuple(names) | ast.List(names):
                values = map(_param, range(len(names))) if isinstance(value, _Params) else items(value)
                for each, item in zip(names, values, strict=True):
                    self.assign(each, item, scope)
            case ast.Subscript(ast.Name(name), index):
                scope[name] = where(self.mask(index, scope), value, scope[name])
            case _:
                raise Untraceable

    def function(self, arguments: ast.arguments, body: list[ast.stmt], outer: Scope) -> Callable[..., Any]:
        if arguments.vararg or arguments.kwarg or arguments.kwonlyargs or arguments.posonlyargs:
            raise Untraceable
        names = [argument.arg for argument in arguments.args]
        defaults = dict(zip(names[::-1], self.values(arguments.defaults, outer)[::-1], strict=False))

        def called(*args: Any, **keywords: Any) -> Any:
            given = defaults | dict(zip(names[: len(args)], args, strict=True)) | keywords
            self.depth += 1
            if self.depth > MAX_CALL_DEPTH or given.keys() != set(names):
                raise Untraceable
            result = self.run(body, outer | given)
            self.depth -= 1
            return result

        return called

    def value(self, tree: ast.expr, scope: Scope) -> Any:
        self.step()
        match tree:
            case ast.Constant(None):
                return None
            case ast.Constant(int() | float() as value):
                return number(value)
            case ast.Name(name):
                return scope[name]
            case ast.Attribute(ast.Name("np"), name):
                return NUMPY[name]
            case ast.Tuple(parts) | ast.List(parts):
                return self.values(parts, scope)
            case ast.UnaryOp(operator, operand):
                return OPERATIONS[type(operator)](self.value(operand, scope))
            case ast.BinOp(left, operator, right):
                return OPERATIONS[type(operator)](self.value(left, scope), self.value(right, scope))
            case ast.BoolOp(operator, parts):
                return reduce(OPERATIONS[type(operator)], self.values(parts, scope))
            case ast.Compare(left, operators, others):
                pairs = itertools.pairwise(self.values([left, *others], scope))
                tests = [OPERATIONS[type(op)](*pair) for op, pair in zip(operators, pairs, strict=True)]
                return reduce(multiply, tests, ONE)
            case ast.IfExp(test, yes, no):
                return where(*self.values([test, yes, no], scope))
            case ast.Subscript(owner, index):
                return self.item(self.value(owner, scope), index, scope)
            case ast.Lambda(arguments, body):
                return self.function(arguments, [ast.Return(body)], scope)
            case ast.ListComp(element, loops) | ast.GeneratorExp(element, loops):
                return self.comprehension(element, loops, dict(scope))
            case ast.Call(ast.Attribute(owner, "astype" | "copy" | "clip" as name), args, keywords) if (
                ast.unparse(owner) != "np"
            ):
                function = ast.Attribute(ast.Name("np"), "array" if name == "astype" else name)
                return self.value(ast.Call(function, [owner, *args], keywords), scope)
            case ast.Call(function, args, keywords):
                named = {str(keyword.arg): self.value(keyword.value, scope) for keyword in keywords}
                return self.value(function, scope)(*self.values(args, scope), **named)
        raise Untraceable

    def values(self, trees: Sequence[ast.expr], scope: Scope) -> tuple[Any, ...]:
        values: list[Any] = []
        for tree in trees:
            if isinstance(tree, ast.Starred):
                values += items(self.value(tree.value, scope))
            else:
                values.append(self.value(tree, scope))
        return items(tuple(values))

    def item(self, owner: Any, index: ast.expr, scope: Scope) -> Any:
        if isinstance(owner, Node):
            self.mask(index, scope)
            return owner  # x[mask] is x, in the rows where `y[mask] = ...` will put it.
        if not isinstance(index, ast.Slice):
            position = whole(self.value(index, scope))
            is_param = isinstance(owner, _Params) and position >= 0
            return _param(position) if is_param else items(owner)[position]
        parts = (index.lower, index.upper, index.step)
        ends: list[Any] = [part and whole(self.value(part, scope)) for part in parts]
        if isinstance(owner, _Params) and isinstance(ends[1], int) and ends[1] > len(owner):
            owner = Vector(map(_param, range(ends[1])[: 10 * len(owner)]))
        part = items(owner)[slice(*ends)]
        return Vector(part) if isinstance(owner, Vector) else part

    def mask(self, index: ast.expr, scope: Scope) -> Node:
        mask = self.value(index, scope)
        if not (isinstance(mask, Node) and mask.varies and has_comparison(mask)):
            raise Untraceable
        return mask

    def comprehension(self, element: ast.expr, loops: Sequence[ast.comprehension], scope: Scope) -> Any:
        if not loops:
            return (self.value(element, scope),)
        found: tuple[Any, ...] = ()
        for item in items(self.value(loops[0].iter, scope)):
            self.assign(loops[0].target, item, scope)
            if all(whole(self.value(test, scope)) for test in loops[0].ifs):
                found += self.comprehension(element, loops[1:], scope)
        return items(found)
