"""A user's module gives up its plug-in points, in a shape that travels to machines that lack the file."""

import ast
import difflib
import importlib.util
import inspect
import sys
import tokenize
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from wheeler.errors import InputError
from wheeler.evaluation.faults import describe, plug_ins_running
from wheeler.evaluation.fingerprint import digest
from wheeler.evaluation.scorer import POINTS

Points = dict[str, Callable[..., Any]]


@dataclass(frozen=True)
class ScorerFile:
    """A module's text as it was when the run began. Each process runs it once."""

    path: str
    text: str
    package: str = ""

    @classmethod
    def read(cls, path: Path, package: str = "") -> "ScorerFile":
        try:
            with tokenize.open(path) as file:
                return cls(str(path.absolute()), file.read(), package)
        except (OSError, SyntaxError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise InputError(f"Cannot read the scorer {path}: {cause}. Name a Python file.") from None

    @classmethod
    def find(cls, name: str) -> "ScorerFile | None":
        """The module that `import name` would load, looking in the working folder too."""
        _search_too(str(Path.cwd()))
        try:
            spec = importlib.util.find_spec(name)
        except (ImportError, ValueError):
            spec = None
        except Exception as error:
            raise InputError(f"Cannot import the scorer. {describe(error)}.") from None
        if spec and spec.origin and spec.origin.endswith(".py"):
            return cls.read(Path(spec.origin), spec.parent or "")
        return None

    @cached_property
    def module(self) -> ModuleType:
        module = ModuleType(f"wheeler_scorer_{digest(self.text)}")
        module.__file__, module.__package__ = self.path, self.package
        sys.modules[module.__name__] = module  # Dataclasses look themselves up there.
        if not self.package:
            _search_too(str(Path(self.path).parent))  # It may import its neighbours.
        try:
            with plug_ins_running():
                exec(compile(self.text, self.path, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(f"Cannot import the scorer. {describe(error)}.") from None
        return module

    def points(self) -> Points:
        found = points_of(self.module, Path(self.path).name, self.text)
        # Wheeler's own functions are on every machine, so they travel by name.
        return {
            name: function if _home(function) == "wheeler" or not callable(function) else _Point(self, name)
            for name, function in found.items()
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return ScorerFile, (self.path, self.text, self.package)


@dataclass(frozen=True)
class _Point:
    """A module's function, pickled as the module's source."""

    source: ScorerFile
    name: str

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        return getattr(self.source.module, self.name)

    def __call__(self, *args: Any) -> Any:
        return self.__wrapped__(*args)


def points_of(holder: object, title: str, text: str = "") -> Points:
    """The points that a module or an object defines. `text` is a module's source."""
    found = {name: getattr(holder, name, None) for name in POINTS}
    # `from scipy import optimize` and `from numpy import *` define no point.
    points = {
        name: value
        for name, value in found.items()
        if value is not None and not inspect.ismodule(value) and _home(value) not in ("numpy", "scipy")
    }
    _refuse_near_misses(holder, [name for name in POINTS if name not in points], title, text)
    if not points:
        raise InputError(f"The scorer {title} defines none of {', '.join(POINTS)}. Define at least one.")
    return points


def _refuse_near_misses(holder: object, missing: list[str], title: str, text: str) -> None:
    """A function that nothing uses, named almost as a point that is left out, was meant to be that point."""
    nodes = list(ast.walk(ast.parse(text)))
    used = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    for name in dir(holder):
        if name in POINTS or name in used or name.startswith("_"):
            continue
        meant = difflib.get_close_matches(name.lower(), missing, n=1, cutoff=0.72)
        code = getattr(getattr(holder, name), "__code__", None) if meant else None
        if code and code.co_filename == getattr(holder, "__file__", code.co_filename):
            raise InputError(
                f"{title}, line {code.co_firstlineno}: {name}() is never called. Did you mean {meant[0]}()? "
                f"If not, rename it _{name}."
            )


def _search_too(folder: str) -> None:
    """Last of all, so that nothing in it shadows a library."""
    if folder not in sys.path:
        sys.path.append(folder)


def _home(value: object) -> str:
    return (getattr(value, "__module__", None) or "").partition(".")[0]
