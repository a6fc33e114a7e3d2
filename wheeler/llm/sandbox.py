"""A separate process for functions that cannot be traced. `sandbox_child.py` is its other half."""

import contextlib
import logging
import os
import pickle
import struct
import subprocess
import sys
import threading
import weakref

import numpy as np

from wheeler.forms import Array
from wheeler.llm import sandbox_child
from wheeler.llm.vocabulary import BUILTINS, NUMPY, WHOLE_TRACE

_START_SECONDS = 60.0
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_NEEDED_TO_START = ("LD_LIBRARY_PATH", "SYSTEMROOT")
_UNCONFINED = "it is no formula, and cannot be run safely, since this kernel gives no seccomp sandbox"


class ProgramError(Exception):
    """The function raised an error. The message is a clause that starts with "it"."""


class ProgramKilled(ProgramError):
    """The function took too long, or brought its process down."""


class Sandbox:
    """The process starts when it is first needed, and again after it has been killed."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()
        self._closed = False

    def start(self) -> None:
        with self._turn:
            if self._process and self._process.poll() is None:
                return
            if self._closed:
                raise ProgramKilled("it came as the search ended")
            self._process = process = subprocess.Popen(
                [sys.executable, "-I", "-W", "ignore", sandbox_child.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=_ONE_THREAD | {name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ},
                start_new_session=True,  # Ctrl-C is for the search to handle.
            )
            weakref.finalize(self, _end, process)
            if self._closed:  # Meanwhile, by another thread.
                process.kill()
            paths = [path for path in sys.path if os.path.isabs(path)]
            try:
                _exchange(process, (paths, NUMPY | WHOLE_TRACE, BUILTINS), 0, _START_SECONDS)
            except ProgramKilled:
                raise
            except ProgramError:
                _end(process)
                logging.getLogger("wheeler").warning("A program was left out: %s.", _UNCONFINED)
                raise ProgramKilled(_UNCONFINED) from None

    def call(self, source: str, X: Array, params: Array, seconds: float) -> Array:
        """`equation(*X.T, params)`, as `source` defines it."""
        self.start()
        request = (source, np.asarray(X, float).T.tobytes(), len(X), params.tolist(), seconds)
        with self._turn:
            assert self._process
            return np.frombuffer(_exchange(self._process, request, 8 * len(X), seconds)).copy()

    def close(self) -> None:
        """Stop, and never start again."""
        self._closed = True
        self.stop()

    def stop(self) -> None:
        """From any thread, and at once. A call in progress raises ProgramKilled."""
        if process := self._process:
            process.kill()
            process.wait()


def _exchange(process: subprocess.Popen[bytes], request: object, expected: int, seconds: float) -> bytes:
    assert process.stdin and process.stdout
    watchdog = threading.Timer(seconds, process.kill)
    watchdog.daemon = True
    watchdog.start()
    try:
        with contextlib.suppress(OSError, struct.error):
            process.stdin.write(pickle.dumps(request))
            process.stdin.flush()
            succeeded, size = sandbox_child.HEADER.unpack(process.stdout.read(sandbox_child.HEADER.size))
            is_sound = size == expected if succeeded else size < 1000
            if is_sound and len(content := process.stdout.read(size)) == size:
                if succeeded:
                    return content
                raise ProgramError(f"it raised {content.decode(errors='replace')}")
        raise ProgramKilled(f"it crashed, or did not return within {seconds:g} s")
    except (ProgramKilled, KeyboardInterrupt):
        _end(process)
        raise
    finally:
        watchdog.cancel()


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with contextlib.suppress(OSError), process:  # Leaving closes the pipes, and waits.
        pass


SHARED = Sandbox()  # This process's own, for fitting.
