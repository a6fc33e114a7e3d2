"""Where a search's tasks run: in this process, or in a pool of others."""

import signal
from collections.abc import Callable
from typing import Any, Protocol

from threadpoolctl import threadpool_limits

from wheeler.fitting.problem import prepare
from wheeler.loop.lab import Lab
from wheeler.loop.messages import Batch

Task = Callable[..., Batch]  # A method of Lab.


class Pending(Protocol):
    def result(self, timeout: float | None = None) -> Batch:
        """Raises TimeoutError if it is not ready in time."""


class Workers(Protocol):
    count: int

    def submit(self, task: Task, *args: Any) -> Pending: ...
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

    def submit(self, task: Task, *args: Any) -> Pending:
        return _Deferred(lambda: task(self.lab, *args))

    def close(self) -> None:
        pass


class Processes:
    """Loky's pool needs no `__main__` guard, and ships functions that were defined in a notebook."""

    def __init__(self, lab: Lab, count: int):
        from loky import ProcessPoolExecutor

        self.count = count
        self._pool = ProcessPoolExecutor(count, initializer=_start, initargs=(lab,))
        list(self._pool.map(int, range(count)))  # Start-up is not search time.

    def submit(self, task: Task, *args: Any) -> Pending:
        return self._pool.submit(_run, task, *args)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)


def start_workers(lab: Lab, jobs: int) -> Workers:
    return InProcess(lab) if jobs == 1 else Processes(lab, jobs)


_lab: Lab


def _start(lab: Lab) -> None:
    global _lab
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the search to handle.
    threadpool_limits(1)
    prepare()
    _lab = lab


def _run(task: Task, *args: Any) -> Batch:
    return task(_lab, *args)
