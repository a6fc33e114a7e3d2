"""Where a search's tasks run: in this process, or in a pool of others."""

import contextlib
import gc
import os
import signal
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

import psutil
from threadpoolctl import threadpool_limits

from wheeler.fitting.problem import prepare
from wheeler.loop.messages import Batch, Snapshot
from wheeler.loop.worker import Worker
from wheeler.proposers.protocol import Task

_OBJECTS_PER_COLLECTION = 100_000  # Tasks make many objects and few cycles.


class Pending(Protocol):
    def result(self, timeout: float | None = None) -> Batch:
        """Raises TimeoutError if it is not ready in time."""


class Pool(Protocol):
    """Some workers, each with its own copy of the panel."""

    count: int

    def wait_until_ready(self) -> None: ...
    def submit(self, task: Task, snapshot: Snapshot) -> Pending: ...
    def close(self) -> None: ...


class _Deferred(NamedTuple):
    """A task that runs when its result is asked for."""

    call: Callable[[], Batch]

    def result(self, timeout: float | None = None) -> Batch:
        return self.call()


class InProcess:
    count = 1

    def __init__(self, worker: Worker):
        self.worker, self._thresholds = worker, gc.get_threshold()
        gc.set_threshold(_OBJECTS_PER_COLLECTION)

    def wait_until_ready(self) -> None:
        pass

    def submit(self, task: Task, snapshot: Snapshot) -> Pending:
        return _Deferred(lambda: self.worker.run(task, snapshot))

    def close(self) -> None:
        gc.set_threshold(*self._thresholds)


class Processes:
    """Loky's pool needs no `__main__` guard, and ships functions that were defined in a notebook."""

    def __init__(self, worker: Worker, count: int):
        from loky import ProcessPoolExecutor

        self.count = count
        self._pool = ProcessPoolExecutor(count, initializer=_start, initargs=(worker, os.getpid()))

    def wait_until_ready(self) -> None:
        list(self._pool.map(time.sleep, [0.02] * self.count))

    def submit(self, task: Task, snapshot: Snapshot) -> Pending:
        return self._pool.submit(_run, task, snapshot)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)


_worker: Worker


def _start(worker: Worker, parent: int) -> None:
    global _worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the search to handle.
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    threadpool_limits(1)
    prepare()
    _worker = worker


def _end_with(parent: int) -> None:
    """A search that is killed cannot stop its workers."""
    with contextlib.suppress(psutil.Error):
        search = psutil.Process(parent)
        while search.is_running() and search.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    os._exit(1)


def _run(task: Task, snapshot: Snapshot) -> Batch:
    return _worker.run(task, snapshot)
