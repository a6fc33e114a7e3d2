"""Names for plug-ins that change when they do, and are the same in every process."""

import dis
import hashlib
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType

import numpy as np

_DEEPEST = 12
_MUTATORS = {"append", "appendleft", "extend", "insert", "add", "update", "setdefault", "pop", "clear", "put"}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def fingerprint(value: object) -> str:
    """Of a function or an object with no file to read: its code, and the values that it reads.

    What the code writes to, such as a list of calls or a cache, is its state and not its settings.
    """
    return digest(_spell(value, (), frozenset()))


def _spell(value: object, within: tuple[int, ...], state: Set[str]) -> str:
    if isinstance(value, int | float | complex | str | bytes | np.generic | None):
        return repr(value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return hashlib.sha256(value.tobytes()).hexdigest()
    if id(value) in within or len(within) > _DEEPEST:
        return "..."
    if isinstance(code := getattr(value, "__code__", None), CodeType):
        state = state | set(_written(code))
    spelled = [_spell(part, (*within, id(value)), state) for part in _parts(value, state)]
    return f"{type(value).__name__}({', '.join(sorted(spelled) if isinstance(value, Set) else spelled)})"


def _parts(value: object, state: Set[str]) -> list[object]:
    def settings(names: Iterable[object], values: Iterable[object]) -> list[object]:
        return [[] if name in state else each for name, each in zip(names, values, strict=True)]

    match value:
        case tuple() | list() | set() | frozenset():
            return list(value)
        case dict():
            return list(zip(value, settings(value, value.values()), strict=True))
        case CodeType():
            return [value.co_code, value.co_names, value.co_consts]
        case FunctionType():
            names = [name for code in _nested(value.__code__) for name in code.co_names]
            used = settings(names, map(value.__globals__.get, names))
            # A library's functions are told apart by name alone.
            own = [each for each in used if not _is_imported(each, value.__module__)]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            closed = settings(value.__code__.co_freevars, cells)
            return [value.__code__, value.__defaults__, value.__kwdefaults__, closed, own]
        case MethodType():
            return [value.__func__, getattr(value.__self__, "__dict__", None)]
        case partial():
            return [value.func, value.args, value.keywords]
        case np.random.Generator() | np.random.RandomState() | Iterator():  # Each use changes them.
            return [None]
    if callable(value) and isinstance(value.__call__, MethodType):
        return [value.__call__]
    if hasattr(value, "__array__") and not isinstance(value, type):
        array = np.asarray(value)
        return array.ravel().tolist() if array.dtype == object else [array]
    if not hasattr(value, "__name__"):
        with suppress(Exception):  # What cannot be pickled, such as a lock or a file, is no setting.
            return list(value.__reduce_ex__(2)[1:3])
    return [getattr(value, "__name__", None)]


def _is_imported(value: object, module: str) -> bool:
    return hasattr(value, "__name__") and getattr(value, "__module__", module) != module


def _nested(code: CodeType) -> list[CodeType]:
    return [
        code,
        *(inner for each in code.co_consts if isinstance(each, CodeType) for inner in _nested(each)),
    ]


def _written(code: CodeType) -> Iterator[str]:
    """The names that code assigns or changes in place, as in `calls.append(1)` or `self.cache[key] = 1`."""
    for each in _nested(code):
        last: dict[object, str] = {}  # By where an expression starts in the source: its last name so far.
        for step in dis.get_instructions(each):
            start = step.positions and (step.positions.lineno, step.positions.col_offset)
            is_attribute = step.opname in ("LOAD_ATTR", "LOAD_METHOD")
            if step.opname in ("STORE_GLOBAL", "STORE_ATTR") or (
                step.opname == "STORE_DEREF" and step.argval in code.co_freevars
            ):
                yield step.argval
            elif step.opname == "STORE_SUBSCR" or (is_attribute and step.argval in _MUTATORS):
                yield last.get(start, "")
            elif is_attribute or step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
                last[start] = step.argval
