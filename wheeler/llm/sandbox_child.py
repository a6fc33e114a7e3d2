"""The script that a sandbox runs. It imports nothing of Wheeler, gives up its rights, and then answers calls.

Calls arrive pickled. Answers go back as plain bytes, since what has run here is not to be trusted.
"""

import builtins
import contextlib
import ctypes
import math
import pickle
import platform
import signal
import struct
import sys
from collections.abc import Callable, Iterable
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

HEADER = struct.Struct("<?I")  # Whether the call succeeded, and how many bytes follow.
MEMORY_BYTES = 1 << 30  # Beyond what the process holds once NumPy is loaded.

# All that the kernel will still do: use the pipes, manage memory, tell the time and exit.
_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_SYSTEM_CALLS = {
    "read": (0, 63),
    "write": (1, 64),
    "mmap": (9, 222),
    "mprotect": (10, 226),
    "munmap": (11, 215),
    "brk": (12, 214),
    "rt_sigprocmask": (14, 135),
    "rt_sigreturn": (15, 139),
    "mremap": (25, 216),
    "madvise": (28, 233),
    "setitimer": (38, 103),
    "futex": (202, 98),
    "clock_gettime": (228, 113),
    "exit_group": (231, 94),
}


def confine() -> bool:
    """On Linux: die with the parent, take only so much memory, and lose files, sockets and processes.

    False if the kernel refuses. Elsewhere the allow-list is the only wall.
    """
    if sys.platform != "linux":
        return True
    import resource

    def prctl(option: int, *args: int) -> bool:
        return not ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (*args, 0, 0, 0)[:4]))

    prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
    with open("/proc/self/statm") as status:
        held = int(status.read().split()[0]) * resource.getpagesize()
    for limit, most in {resource.RLIMIT_AS: held + MEMORY_BYTES, resource.RLIMIT_CORE: 0}.items():
        with contextlib.suppress(ValueError):  # It is lower already.
            resource.setrlimit(limit, (most, most))
    if platform.machine() in _ARCHITECTURES:
        rules = _seccomp_filter(*_ARCHITECTURES[platform.machine()])
        buffer = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
        program = ctypes.create_string_buffer(struct.pack("HP", len(rules), ctypes.addressof(buffer)))
        prctl(38, 1)  # PR_SET_NO_NEW_PRIVS
        return prctl(22, 2, ctypes.addressof(program))  # PR_SET_SECCOMP, SECCOMP_MODE_FILTER
    return False


def _seccomp_filter(column: int, architecture: int) -> list[tuple[int, int, int, int]]:
    """Classic BPF: an operation, how many to skip if true and if false, and an operand."""
    load, skip_if_equal, give = 0x20, 0x15, 0x06
    allow, deny = (give, 0, 0, 0x7FFF0000), (give, 0, 0, 0x00050001)  # The call fails with EPERM.
    rules = [(load, 0, 0, 4), (skip_if_equal, 1, 0, architecture), deny, (load, 0, 0, 0)]
    for numbers in _SYSTEM_CALLS.values():
        rules += [(skip_if_equal, 0, 1, numbers[column]), allow]
    return [*rules, deny]


def _numpy_with(names: Iterable[str]) -> SimpleNamespace:
    import numpy as np

    def by_row(function: Callable[[float], float]) -> Callable[..., Any]:
        def guarded(value: float) -> float:
            try:
                return function(value)
            except (ValueError, OverflowError):
                return math.nan

        return np.vectorize(guarded, otypes=[float])

    extras = {name: by_row(getattr(math, name)) for name in ("erf", "erfc", "gamma", "lgamma")} | {
        "relu": lambda x: np.maximum(x, 0),
        "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
        "softplus": lambda x: np.logaddexp(0, x),
    }
    np.median([0.0]), repr(np.ones(1))  # These import on first use, which will not be possible.
    return SimpleNamespace(**{name: extras.get(name) or getattr(np, name) for name in names})


def _set_alarm(seconds: float) -> None:
    """The parent keeps the time. This ends an endless loop if the parent is gone."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_REAL, seconds)


def serve() -> None:
    calls, answers = sys.stdin.buffer, sys.stdout.buffer

    def answer(succeeded: bool, content: bytes) -> None:
        answers.write(HEADER.pack(succeeded, len(content)) + content)
        answers.flush()

    sys.path[:], numpy_names, builtin_names = pickle.load(calls)
    import numpy as np

    np.seterr(all="ignore")
    # NumPy's C code finds `__import__` through its caller. The allow-list lets no function name it.
    allowed = {name: getattr(builtins, name) for name in (*builtin_names, "__import__")}
    names = {"np": _numpy_with(numpy_names), "__builtins__": allowed}
    compiled = lru_cache(8)(lambda source: compile(source, "equation", "exec"))
    if not confine():
        return answer(False, b"")
    answer(True, b"")
    while True:  # Until the pipe closes, and loading raises.
        source, columns, rows, params, seconds = pickle.load(calls)
        _set_alarm(seconds + 1)
        try:
            scope: dict[str, Any] = dict(names)
            exec(compiled(source), scope)
            value = scope["equation"](*np.frombuffer(columns).reshape(-1, rows).copy(), np.array(params))
            if np.shape(value) not in ((), (1,), (rows,)) or np.asarray(value).dtype.kind not in "biuf":
                raise ValueError("equation() must return one real number for each row")
            answer(True, np.broadcast_to(np.asarray(value, float), rows).tobytes())
        except Exception as error:
            answer(False, f"{type(error).__name__}: {error}"[:200].encode(errors="replace"))
        _set_alarm(0)


if __name__ == "__main__":
    serve()
