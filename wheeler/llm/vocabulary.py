"""The allow-list: all the syntax and names that a function from outside may use."""

import ast

from wheeler.forms import OPERATORS


class Refusal(Exception):
    """A function that will not be scored. The message is a clause that starts with "it"."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


BUILTINS = words(
    "abs all any bool enumerate float int len list max min pow range reversed round sum tuple zip"
)
_OF_NUMPY = frozenset(name for name, operator in OPERATORS.items() if not operator.source)
NUMPY = _OF_NUMPY | words("""
    all any arange arccos arccosh arcsin arcsinh arctan2 arctanh array asarray ceil clip column_stack
    concatenate copy copysign deg2rad divide dot e empty_like equal exp2 finfo float32 float64 floor fmod full
    full_like greater greater_equal heaviside hypot i0 inf interp isclose isfinite isinf isnan linspace
    logaddexp logical_and logical_not logical_or max mean min mod nan nan_to_num negative newaxis ones
    ones_like outer pi piecewise polyval prod rad2deg reciprocal round select sinc square stack subtract sum
    trunc vstack zeros zeros_like
    erf erfc gamma lgamma relu sigmoid softplus
""")  # The last line is not NumPy's own, but models expect it of SciPy, torch or math.
WHOLE_TRACE = words("""
    append argmax argmin argsort convolve cumprod cumsum diff ediff1d flip gradient insert median pad ptp roll
    searchsorted sort std trapezoid var
""")
ATTRIBUTES = words(
    "T all any append astype clip copy dot dtype eps max mean min ndim reshape shape size sum tiny"
)

_SYNTAX = (
    *(ast.Module, ast.FunctionDef, ast.Lambda, ast.arguments, ast.arg, ast.Return, ast.Expr, ast.Pass),
    *(ast.Assign, ast.AugAssign, ast.If, ast.For, ast.While, ast.Break, ast.Continue),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.keyword, ast.Starred),
    *(ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.Tuple, ast.List),
    *(ast.ListComp, ast.GeneratorExp, ast.comprehension),
    *(ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context),
)

POINTWISE = "A form must give each row's value from that row alone"


def bound_names(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name):
                names.add(name)
    return names


def check(tree: ast.Module, whole_traces: bool) -> None:
    """Raise Refusal at the first thing that is not on the list."""
    known = bound_names(tree) | BUILTINS | {"np"}
    for node in ast.walk(tree):
        match node:
            case ast.Import() | ast.ImportFrom():
                raise Refusal(f"it imports ({ast.unparse(node):.60})")
            case _ if not isinstance(node, _SYNTAX):
                raise Refusal(f"it uses Python's {type(node).__name__} syntax, which is not allowed")
            case ast.Name(name) | ast.arg(name) | ast.FunctionDef(name) | ast.Attribute(_, name) if (
                "__" in name[:2]
            ):
                raise Refusal(f"it reaches for {name:.40}")
            case ast.Name(name) if name not in known:
                raise Refusal(f"it uses the name {name:.40}, which is not defined or not allowed")
            case ast.Attribute(ctx=ast.Store()):
                raise Refusal(f"it assigns to {ast.unparse(node):.40}")
            case ast.Attribute(ast.Name("np"), name) if name in WHOLE_TRACE:
                if not whole_traces:
                    raise Refusal(f"it reads other rows, with np.{name}. {POINTWISE}")
            case ast.Attribute(ast.Name("np"), name):
                if name not in NUMPY:
                    raise Refusal(f"it uses np.{name:.40}, which is not allowed")
            case ast.Attribute(_, name) if name not in ATTRIBUTES:
                raise Refusal(f"it uses {ast.unparse(node)[-40:]}, which is not allowed")
