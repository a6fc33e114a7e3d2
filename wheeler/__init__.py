"""Wheeler finds the law behind grouped data: one form, with each group's own constants."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wheeler.errors import InputError, WheelerError

if TYPE_CHECKING:
    from wheeler.api.best import best
    from wheeler.api.fit import fit
    from wheeler.api.results import FitResult, SearchResult
    from wheeler.api.search import Interrupted, search
    from wheeler.data import Group

# Each name loads its module on first use, so that importing Wheeler costs nothing.
_MODULES = {
    "CallPlan": "evaluation.binding",
    "FitResult": "api.results",
    "Group": "data",
    "GroupFailure": "evaluation.faults",
    "Interrupted": "api.search",
    "SearchResult": "api.results",
    "WheelerRegressor": "estimator",
    "best": "api.best",
    "fit": "api.fit",
    "predict": "api.predict",
    "prompt": "api.submit",
    "report": "api.report",
    "search": "api.search",
    "submit": "api.submit",
}

__all__ = [
    "FitResult",
    "Group",
    "InputError",
    "Interrupted",
    "SearchResult",
    "WheelerError",
    "best",
    "fit",
    "search",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("wheeler-sr")
    if name not in _MODULES:
        raise AttributeError(f"module 'wheeler' has no attribute {name!r}")
    return getattr(import_module(f"wheeler.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
