"""Wheeler finds the law behind grouped data: one form, with each group's own constants."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wheeler.api.best import best as best
    from wheeler.api.best import predict as predict
    from wheeler.api.best import report as report
    from wheeler.api.compare import Comparison as Comparison
    from wheeler.api.compare import compare as compare
    from wheeler.api.fit import fit as fit
    from wheeler.api.named import laws as laws
    from wheeler.api.prompt import prompt as prompt
    from wheeler.api.results import FitResult as FitResult
    from wheeler.api.saved import Contested as Contested
    from wheeler.api.saved import SearchResult as SearchResult
    from wheeler.api.search import Interrupted as Interrupted
    from wheeler.api.search import search as search
    from wheeler.api.submit import submit as submit
    from wheeler.data import Group as Group
    from wheeler.errors import InputError as InputError
    from wheeler.errors import WheelerError as WheelerError
    from wheeler.estimator import WheelerRegressor as WheelerRegressor
    from wheeler.evaluation.binding import CallPlan as CallPlan
    from wheeler.evaluation.faults import GroupFailure as GroupFailure

# Each name loads its module on first use, so that importing Wheeler costs nothing.
_MODULES = {
    **dict.fromkeys(("best", "predict", "report"), "api.best"),
    **dict.fromkeys(("search", "Interrupted"), "api.search"),
    **dict.fromkeys(("compare", "Comparison"), "api.compare"),
    **dict.fromkeys(("Contested", "SearchResult"), "api.saved"),
    **dict.fromkeys(("InputError", "WheelerError"), "errors"),
    "CallPlan": "evaluation.binding",
    "FitResult": "api.results",
    "Group": "data",
    "GroupFailure": "evaluation.faults",
    "WheelerRegressor": "estimator",
    "fit": "api.fit",
    "laws": "api.named",
    "prompt": "api.prompt",
    "submit": "api.submit",
}

__all__ = sorted(_MODULES.keys() - {"WheelerRegressor"})  # `import *` must not need scikit-learn.


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("wheeler-sr")
    if name not in _MODULES:
        raise AttributeError(f"module 'wheeler' has no attribute {name!r}")
    return getattr(import_module(f"wheeler.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
