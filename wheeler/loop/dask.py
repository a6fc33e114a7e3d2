"""A search's tasks on a Dask cluster. They are the tasks that run locally, on the same evaluator."""

import contextlib
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from dataclasses import replace
from typing import Any, NamedTuple

import cloudpickle
from threadpoolctl import threadpool_limits

from wheeler.errors import InputError, WheelerError
from wheeler.fitting.problem import prepare
from wheeler.loop.messages import Batch, Snapshot
from wheeler.loop.pools import Pending
from wheeler.loop.worker import Worker
from wheeler.proposers.protocol import Task

try:
    import distributed
except ImportError:
    raise InputError('--scheduler needs Dask. Install it with: pip install "wheeler-sr[cluster]"') from None

_CONNECT_SECONDS = 10
_FIRST_WORKER_SECONDS = 120
_LOST = "The Dask scheduler was lost. What was found is in the run's folder, and --resume continues it."


class _Installation(distributed.WorkerPlugin):
    """The scheduler hands a plug-in to every worker once, and also to those that join or restart later."""

    def __init__(self, worker: Worker):
        self.pickled = cloudpickle.dumps(worker)

    def setup(self, worker: Any) -> None:
        self.local = threading.local()  # Each thread has a worker of its own.

    def worker(self) -> Worker:
        if not hasattr(self.local, "worker"):
            threadpool_limits(1)
            prepare()
            self.local.worker = cloudpickle.loads(self.pickled)
        return self.local.worker


def _run(call: bytes) -> Batch:
    """As bytes, the arguments are spared Dask's search through them for futures."""
    installation, task, snapshot = cloudpickle.loads(call)
    installed: Any = distributed.get_worker().plugins[installation]
    return installed.worker().run(task, replace(snapshot, deadline=snapshot.deadline + time.time()))


def connect(scheduler: Any) -> contextlib.AbstractContextManager[Any]:
    """A client for an address, closed after use. A caller's own client is left open."""
    if not isinstance(scheduler, str):
        return contextlib.nullcontext(scheduler)
    try:
        return distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`."
        ) from None


@contextlib.contextmanager
def _unless_lost() -> Iterator[None]:
    try:
        yield
    except distributed.KilledWorker:
        raise BrokenExecutor from None
    except (CancelledError, distributed.comm.CommClosedError):
        raise WheelerError(_LOST) from None


class _Remote(NamedTuple):
    client: Any
    future: Any

    def result(self, timeout: float | None = None) -> Batch:
        if self.client.status != "running":
            raise WheelerError(_LOST)
        with _unless_lost():
            distributed.wait(self.future, timeout)  # A timeout while results are gathered breaks the client.
            return self.future.result()


class Cluster:
    """A pool whose workers are Dask's threads."""

    def __init__(self, worker: Worker, client: Any):
        self._client, self._name = client, f"wheeler-{uuid.uuid4().hex}"
        self._installation = _Installation(worker)
        self.count = 0

    def wait_until_ready(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise InputError("The Dask scheduler has no workers. Start some with `dask worker`.") from None
        self._client.register_plugin(self._installation, name=self._name)
        threads = self._client.nthreads()
        self.count = sum(threads.values())
        options = {"pure": False, "allow_other_workers": True}
        self._client.gather([self._client.submit(prepare, workers=[each], **options) for each in threads])

    def submit(self, task: Task, snapshot: Snapshot) -> Pending:
        # Machines' clocks differ, so the deadline travels as the time left.
        relative = replace(snapshot, deadline=snapshot.deadline - time.time())
        if self._client.status != "running":
            raise WheelerError(_LOST)
        with _unless_lost():
            call = cloudpickle.dumps((self._name, task, relative))
            return _Remote(self._client, self._client.submit(_run, call, pure=False))

    def close(self) -> None:
        with contextlib.suppress(Exception):  # The cluster may be gone, and the results are safe.
            self._client.unregister_worker_plugin(self._name)
