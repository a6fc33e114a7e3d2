"""Where a search's tasks run: in this process, or in a pool of others."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable
from typing import Any, Protocol

from threadpoolctl import threadpool_limits

from wheeler.fitting.problem import prepare
from wheeler.loop.lab import Lab
from wheeler.loop.messages import Batch, Brief

Task = Callable[..., Batch]  # A method of Lab.


class Pending(Protocol):
    def result(self, timeout: float | None = None) -> Batch:
        """Raises TimeoutError if it is not ready in time."""


class Workers(Protocol):
    count: int

    def wait_until_ready(self) -> None: ...
    def submit(self, task: Task, brief: Brief, *args: Any) -> Pending: ...
    def close(self) -> None: ...


class _Deferred:
    def __init__(self, call: Callable[[], Batch]):
        self.call = call

    def result(self, timeout: float | None = None) -> Batch:
        return self.call()


class InProcess:
    count = 1

    def __init__(self, lab: Lab):
        self.lab = lab

    def wait_until_ready(self) -> None:
        pass

    def submit(self, task: Task, brief: Brief, *args: Any) -> Pending:
        return _Deferred(lambda: task(self.lab, brief, *args))

    def close(self) -> None:
        pass


class Processes:
    """Loky's pool needs no `__main__` guard, and ships functions that were defined in a notebook."""

    def __init__(self, lab: Lab, count: int):
        from loky import ProcessPoolExecutor

        self.count = count
        self._pool = ProcessPoolExecutor(count, initializer=_start, initargs=(lab, os.getpid()))

    def wait_until_ready(self) -> None:
        list(self._pool.map(time.sleep, [0.02] * self.count))

    def submit(self, task: Task, brief: Brief, *args: Any) -> Pending:
        return self._pool.submit(_run, task, brief, *args)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)


_lab: Lab


def _start(lab: Lab, parent: int) -> None:
    global _lab
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the search to handle.
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    gc.set_threshold(100_000)  # Tasks make many objects and few cycles.
    threadpool_limits(1)
    prepare()
    _lab = lab


def _end_with(parent: int) -> None:
    """A search that is killed cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(1)


def _run(task: Task, *args: Any) -> Batch:
    return task(_lab, *args)
