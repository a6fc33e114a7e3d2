"""One way to write a function: named `equation`, with its helpers, in NumPy, and with nothing idle."""

import ast
import copy
from collections.abc import Mapping, Sequence

from wheeler.llm.vocabulary import BUILTINS, NUMPY, WHOLE_TRACE, Refusal, bound_names, words

_LIBRARIES = words("np numpy math torch torch.special torch.nn.functional scipy.special special")
_NUMPY_NAMES = {
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **dict.fromkeys(("absolute", "fabs"), "abs"),
    **dict.fromkeys(("pow", "float_power"), "power"),
    **dict.fromkeys(("tensor", "as_tensor"), "asarray"),
    "clamp": "clip",
    "expit": "sigmoid",
    "gammaln": "lgamma",
    "amax": "max",
    "amin": "min",
    "mul": "multiply",
    "div": "divide",
    "true_divide": "divide",
    "trapz": "trapezoid",
    "clone": "copy",
}
_TENSOR_METHODS = words("abs clamp clone cos exp log pow sigmoid sign sin sqrt tanh")


def tidied(
    function: ast.FunctionDef,
    arguments: Sequence[str],
    helpers: Mapping[str, ast.FunctionDef],
    numbers: Mapping[str, float],
) -> ast.Module:
    """A module that ends in `equation`, whose arguments are the inputs in order and then the constants."""
    main = copy.deepcopy(function)
    main.name, main.args = "equation", _signature(function, arguments)
    body: list[ast.stmt] = [main]
    defined = {"equation"}
    for statement in body:  # It grows as helpers turn up, and theirs.
        used = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        for name in sorted(used - bound_names(statement) - defined):
            defined.add(name)
            if name in helpers:
                body.append(copy.deepcopy(helpers[name]))
            elif name in numbers:
                body.append(ast.Assign([ast.Name(name, ast.Store())], ast.Constant(numbers[name])))
    module = ast.Module(body[::-1], [])
    _Tidier(bound_names(module)).visit(module)
    return ast.fix_missing_locations(module)


def _signature(function: ast.FunctionDef, arguments: Sequence[str]) -> ast.arguments:
    """Inputs go by name if every one has a known name, and else by position."""
    *inputs, constants = [argument.arg for argument in function.args.args] or [""]
    if constants and constants not in arguments and set(inputs) <= set(arguments):
        inputs = list(arguments)
    elif len(inputs) != len(arguments):
        raise Refusal(f"it must take the arguments ({', '.join([*arguments, 'params'])})")
    return ast.arguments([], [ast.arg(name) for name in (*inputs, constants)], None, [], [], None, [])


def _numpy(name: str) -> ast.Attribute:
    return ast.Attribute(ast.Name("np", ast.Load()), _NUMPY_NAMES.get(name, name), ast.Load())


class _Tidier(ast.NodeTransformer):
    """Drops what has no effect on the result, and spells each library's functions as NumPy does."""

    def __init__(self, bound: set[str]):
        self.bound = bound

    def generic_visit(self, node: ast.AST) -> ast.AST:
        node = super().generic_visit(node)
        if isinstance(node, ast.FunctionDef | ast.If | ast.For | ast.While) and not node.body:
            node.body = [ast.Pass()]
        return node

    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt] | None:
        match node:
            case ast.Expr(ast.Constant() | ast.Call(ast.Name("print"))) | ast.Assert() | ast.Raise():
                return None
            case ast.AnnAssign(target, _, value):
                return value and self.visit(ast.Assign([target], value))
            case ast.Import(names) if all(alias.name in _LIBRARIES for alias in names):
                return None
            case ast.ImportFrom(module) if module in _LIBRARIES:
                return None
            case ast.With([ast.withitem(ast.Call(ast.Attribute(_, "errstate")))]):
                self.generic_visit(node)
                return node.body
            case ast.FunctionDef():
                node.decorator_list, node.returns = [], None
            case ast.arg():
                node.annotation = None
            case ast.Attribute(owner, name, ast.Load()) if self._is_library(owner):
                return _numpy(name)
            case ast.Call(ast.Attribute(owner, name)) if name in _TENSOR_METHODS:
                if not self._is_library(owner):
                    node.func, node.args = _numpy(name), [owner, *node.args]
            case ast.Name(name, ast.Load()) if name not in self.bound and name not in BUILTINS:
                if _NUMPY_NAMES.get(name, name) in NUMPY | WHOLE_TRACE:
                    return _numpy(name)
        return self.generic_visit(node)

    def _is_library(self, owner: ast.expr) -> bool:
        name = ast.unparse(owner)
        return name in _LIBRARIES and name not in self.bound
