"""A limit on time for a scorer that never returns."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from wheeler import tuning
from wheeler.evaluation.scorer import Scorer


class _Alarm(KeyboardInterrupt):
    """Like Ctrl-C, it passes through a scorer's `except Exception`."""


def _ring(*_: object) -> None:
    raise _Alarm


@contextmanager
def time_limit(scorer: Scorer, deadline: float) -> Iterator[None]:
    """Raise TimeoutError soon after the deadline, wherever the scorer is.

    The engine watches the clock itself. Signals reach only the main thread, and Windows has no such signal.
    """
    can_ring = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    if scorer.is_batched or deadline == math.inf or not can_ring:
        yield
        return
    delay = min(max(deadline - time.time(), 0) + tuning.GRACE_SECONDS / 2, 1e8)
    handler = signal.signal(signal.SIGALRM, _ring)
    timer = signal.setitimer(signal.ITIMER_REAL, delay, tuning.GRACE_SECONDS)
    try:
        yield
    except _Alarm:
        raise TimeoutError from None
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_REAL, *timer)  # The caller may have had its own.
        signal.signal(signal.SIGALRM, handler)
