"""Compiled code is kept on disk, so that it is compiled once and not in every process."""

import atexit
import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from typing import Any

import numba


def cached_njit(**options: Any) -> Callable[[Any], Any]:
    """`njit(cache=True)` that also works in a read-only install with no writable home."""

    def decorate(function: Any) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # Numba found nowhere to write.
            folder = tempfile.mkdtemp(prefix="wheeler-")  # Private, since loading a cache runs it.
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            os.environ["NUMBA_CACHE_DIR"] = folder  # Workers inherit it.
            numba.config.reload_config()
            logging.getLogger("wheeler").warning(
                "The compiled engine cannot be kept. To keep it, set NUMBA_CACHE_DIR to a writable folder."
            )
            return numba.njit(cache=True, **options)(function)

    return decorate
