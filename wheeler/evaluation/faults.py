"""A group that fails is data. A plug-in that raises may have a bug, so its message says where."""

import inspect
import os
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from wheeler.errors import InputError, WheelerError

_WHEELER = f"{Path(__file__).parents[1]}{os.sep}"
_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<frozen")


class GroupFailure(Exception):
    """Raise it in a plug-in to fail one group, with a reason for the log."""


class Misdefined(InputError):
    """A plug-in takes or returns the wrong thing. None of its lines is running, so its first is shown."""

    def __init__(self, function: Callable[..., Any], complaint: str):
        super().__init__(complaint)
        self.function = function

    @classmethod
    def returning(cls, function: Callable[..., Any], value: object, wanted: str) -> "Misdefined":
        kind = "None" if value is None else f"a value of type {type(value).__name__}"
        return cls(function, f"it must return {wanted}, not {kind}")


@contextmanager
def plug_ins_running() -> Iterator[None]:
    """Wild forms overflow as a matter of course, and standard output is for results."""
    with np.errstate(all="ignore"), redirect_stdout(sys.stderr):
        yield


def number_from(function: Callable[..., Any], *args: Any) -> float:
    """Call a plug-in that must return a number."""
    value = function(*args)
    try:
        return float(value)
    except (TypeError, ValueError):
        raise Misdefined.returning(function, value, "one number") from None


def describe(error: BaseException) -> str:
    """Such as "my.py, line 7, in score: KeyError: 'a'", at the user's innermost line."""
    lines = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    function = inspect.unwrap(error.function) if isinstance(error, Misdefined) else None
    code = getattr(function, "__code__", None)
    if code and code not in dict(lines):
        lines.append((code, code.co_firstlineno))
    lines = [(code, line) for code, line in lines if not code.co_filename.startswith(_WHEELER)]
    lines = [(code, line) for code, line in lines if not code.co_filename.startswith(_LIBRARIES)] or lines[:1]
    place, text = "", str(error)
    if isinstance(error, SyntaxError) and error.filename:
        place, text = f"{Path(error.filename).name}, line {error.lineno}: ", error.msg
    elif lines:
        code, line = lines[-1]
        within = "" if code.co_name == "<module>" else f", in {code.co_name}"
        place = f"{Path(code.co_filename).name}, line {line}{within}: "
    kind = "" if isinstance(error, WheelerError) else f"{type(error).__name__}: "
    return f"{place}{kind}{text:.300}".rstrip(".: ")
