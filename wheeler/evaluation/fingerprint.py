"""Names for plug-ins that change when they do, and are the same in every process."""

import hashlib
from collections.abc import Set
from functools import partial
from types import CodeType, FunctionType, MethodType

import numpy as np


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def fingerprint(value: object) -> str:
    """Of a function or an object with no file to read: its code, and the values that it closes over."""
    return digest(_spell(value, ()))


def _spell(value: object, within: tuple[int, ...]) -> str:
    if isinstance(value, int | float | complex | str | bytes | np.generic | None):
        return repr(value)
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.tobytes()).hexdigest() if value.dtype != object else str(value.shape)
    if id(value) in within or len(within) > 8:
        return "..."
    spelled = [_spell(part, (*within, id(value))) for part in _parts(value)]
    return f"{type(value).__name__}({', '.join(sorted(spelled) if isinstance(value, Set) else spelled)})"


def _parts(value: object) -> list[object]:
    match value:
        case tuple() | list() | set() | frozenset():
            return list(value)
        case dict():
            return list(value.items())
        case CodeType():
            return [value.co_code, value.co_names, value.co_consts]
        case FunctionType():
            used = [value.__globals__.get(name) for name in _names(value.__code__)]
            # A library's functions are told apart by name alone.
            own = [each for each in used if getattr(each, "__module__", value.__module__) == value.__module__]
            closed = [cell.cell_contents for cell in value.__closure__ or ()]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, closed, own]
        case MethodType():
            return [value.__func__, getattr(value.__self__, "__dict__", None)]
        case partial():
            return [value.func, value.args, value.keywords]
    if callable(value) and isinstance(value.__call__, MethodType):
        return [value.__call__]
    return [getattr(value, "__name__", None)]


def _names(code: CodeType) -> list[str]:
    inner = [name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each)]
    return [*code.co_names, *inner]
