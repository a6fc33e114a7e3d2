"""Whether a specification's `evaluate` is plain mean squared error. In doubt, it is not.

Running it shows what it returns, but not a gate, a bound or a penalty that the trial did not trip. Reading it
shows that it has no room for those.
"""

import ast

import numpy as np

from wheeler.llm.vocabulary import words
from wheeler.llmsr.scorer import EquationSpy, SpecScore

_MEANS = {"mean", "average", "sum", "MSELoss", "mse_loss"}
_CALLS = words("""
    array asarray ones full float len range square isnan isinf isfinite print errstate minimize
    tensor Tensor as_tensor Parameter ParameterList super __init__ parameters Adam zero_grad backward step
    item detach train eval no_grad
""")
_KEYWORDS = {"method", "options", "tol", "x0", "fun", "lr", "dtype", "requires_grad", "all"}
_CONDITIONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq, ast.In, ast.NotIn, ast.Match, ast.While)
_ROWS, _LOOP_STEPS = 24, 60


def is_plain_mse(score: SpecScore) -> bool:
    return _reads_as_mse(score) and _returns_mse(score)


def _reads_as_mse(score: SpecScore) -> bool:
    """Whether the text uses only calls and arithmetic that cannot hide a penalty, a weight or a gate."""
    spec = score.spec
    nodes = list(ast.walk(spec.scoring))
    own = {spec.equation.name} | {n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], ast.Lambda() | ast.Call()):
                own.add(name)
    means = products = 0
    for node in nodes:
        match node:
            case ast.Call(ast.Attribute(tested, "any" | "all"), []) if _tests_finiteness(tested):
                pass
            case ast.Call(ast.Name("any" | "all") | ast.Attribute(_, "any" | "all"), [tested]):
                if not _tests_finiteness(tested):
                    return False
            case ast.Call(ast.Name(name) | ast.Attribute(_, name), args) if name in _MEANS | _CALLS | own:
                if name in ("minimize", "average") and len(args) > 1 + (name == "minimize"):
                    return False
                means += name in _MEANS
            case ast.BinOp(_, ast.Sub()) | ast.BinOp(_, ast.Pow(), ast.Constant(2)):
                pass
            case ast.BinOp(ast.List(), ast.Mult()) | ast.Slice(None, None, None):
                pass
            case ast.BinOp(_, ast.Mult() | ast.Div()):
                products += 1
            case ast.keyword(keyword) if keyword in _KEYWORDS:
                pass
            case ast.Call() | ast.BinOp() | ast.AugAssign() | ast.keyword() | ast.Slice():
                return False
            case _ if isinstance(node, _CONDITIONS):
                return False
    # With one mean, what is minimised is what is returned. With more, no product may weigh one of them.
    return means == 1 or (means > 1 and not products)


def _tests_finiteness(node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
            return name in ("isnan", "isinf", "isfinite")
    return False


def _returns_mse(score: SpecScore) -> bool:
    """Whether a trial returns minus the mean squared error, on a fit so close that a penalty would show."""
    rng, inputs = np.random.default_rng(0), len(score.spec.arguments)
    X, mixture = rng.normal(size=(_ROWS, inputs)), rng.normal(size=inputs)
    y = 1.001 * X @ mixture + rng.normal(0, 1e-3, _ROWS)
    spy = EquationSpy(lambda rows, theta: rows @ mixture * np.asarray(theta), 1)
    # Training need not converge for this, so its loops are cut short.
    returned = score.run(spy, X, y, range=lambda *args: range(*args)[:_LOOP_STEPS])
    mse = np.mean((spy.equation(X, spy.theta()) - y) ** 2)
    return returned is not None and bool(np.isclose(-returned, mse, rtol=1e-5, atol=0))
