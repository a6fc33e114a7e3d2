"""Where a search's tasks run: in this process, or in a pool of others."""

import contextlib
import gc
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from multiprocessing import resource_tracker
from typing import Any, NamedTuple, Protocol

import psutil
from threadpoolctl import threadpool_limits

from wheeler.fitting.problem import prepare
from wheeler.loop.messages import Batch, Snapshot
from wheeler.loop.worker import Worker
from wheeler.proposers.protocol import Task

_OBJECTS_PER_COLLECTION = 100_000  # Tasks make many objects and few cycles.
_QUEUED = 3  # Tasks for each other worker. One task may take as long as several.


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

    call: Callable[[float | None], Batch]

    def result(self, timeout: float | None = None) -> Batch:
        return self.call(timeout)


class InProcess:
    count = 1

    def __init__(self, worker: Worker):
        self.worker, self._thresholds = worker, gc.get_threshold()
        gc.set_threshold(_OBJECTS_PER_COLLECTION)

    def wait_until_ready(self) -> None:
        pass

    def submit(self, task: Task, snapshot: Snapshot) -> Pending:
        return _Deferred(lambda _: self.worker.run(task, snapshot))

    def close(self) -> None:
        gc.set_threshold(*self._thresholds)


class Processes:
    """Loky's pool needs no `__main__` guard, and ships functions that were defined in a notebook."""

    def __init__(self, worker: Worker, count: int):
        from loky import ProcessPoolExecutor

        self.count = count
        self._pool = ProcessPoolExecutor(count, initializer=_start, initargs=(worker, os.getpid()))

    def greet(self) -> list[Future[Any]]:
        """Starts the workers. Each future is done once one of them is ready."""
        with _interrupts_held():
            return [self._pool.submit(time.sleep, 0.02) for _ in range(self.count)]

    def wait_until_ready(self) -> None:
        for future in self.greet():
            future.result()

    def submit(self, task: Task, snapshot: Snapshot) -> Future[Batch]:
        return self._pool.submit(_run, task, snapshot)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)


@dataclass(eq=False)
class _Waiting:
    """A task that is given to a worker as late as can be, so that none is idle while another has a queue."""

    task: Task
    snapshot: Snapshot
    future: Future[Batch] | None = None


class Alongside:
    """This process, and a few others. It works while they start, and whenever it would wait for them."""

    def __init__(self, worker: Worker, count: int):
        self.count, self._here, self._others = count, InProcess(worker), Processes(worker, count - 1)
        self._backlog, self._sent = deque[_Waiting](), list[Future[Batch]]()
        self._greetings = self._others.greet()

    def wait_until_ready(self) -> None:
        pass

    def submit(self, task: Task, snapshot: Snapshot) -> Pending:
        self._backlog.append(waiting := _Waiting(task, snapshot))
        return _Deferred(partial(self._result, waiting))

    def _result(self, wanted: _Waiting, timeout: float | None) -> Batch:
        while self._backlog and not (wanted.future and wanted.future.done()):
            own = self._backlog.popleft()
            self._supply_others()
            own.future = Future()
            own.future.set_result(self._here.worker.run(own.task, own.snapshot))
        self._supply_others(kept=1)
        assert wanted.future
        return wanted.future.result(timeout)

    def _supply_others(self, kept: int = 0) -> None:
        """With enough to last while this process is busy."""
        self._sent = [future for future in self._sent if not future.done()]
        room = _QUEUED * self._others.count * all(future.done() for future in self._greetings)
        while len(self._backlog) > kept and len(self._sent) < room:
            waiting = self._backlog.popleft()
            waiting.future = self._others.submit(waiting.task, waiting.snapshot)
            self._sent.append(waiting.future)

    def close(self) -> None:
        self._here.close()
        self._others.close()


@contextlib.contextmanager
def _interrupts_held() -> Iterator[None]:
    """A process that is started meanwhile inherits this, so Ctrl-C cannot break into its imports."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Loky would start it meanwhile, and that lifts the block.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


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
