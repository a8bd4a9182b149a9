"""The threads of submitted calls."""

from __future__ import annotations

import os
import resource
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

UNLIMITED_STACK = 1 << 29  # stands for `ulimit -s unlimited`, under which a new thread would get only 2 MiB


class Workers:
    """A pool of at `most` so many threads, which a forked child starts afresh."""

    _sizing: threading.Lock  # the size for new threads is one setting of the whole process

    def __init__(self, most: int | None) -> None:
        self._most = most
        self._renew()
        os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        Workers._sizing, self._executor = threading.Lock(), ThreadPoolExecutor(self._most, "fortlane")

    def take(self, job: Callable[[], object]) -> bool:
        """Start it on a stack as large as the main thread's. False if Python is shutting down."""
        limit = resource.getrlimit(resource.RLIMIT_STACK)[0]
        with self._sizing:
            before = threading.stack_size(UNLIMITED_STACK if limit == resource.RLIM_INFINITY else limit)
            try:
                self._executor.submit(job)
            except RuntimeError:
                return False
            finally:
                threading.stack_size(before)
        return True


runners = Workers(None)
# A future's callbacks may wait for later tasks, so they must never use up the threads that those need.
finishers = Workers(sys.maxsize)
