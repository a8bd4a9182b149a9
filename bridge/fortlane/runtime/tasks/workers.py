"""The threads of submitted calls, of numba ops and of shared launches."""

from __future__ import annotations

import os
import resource
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")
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
        """Start it on a stack as large as the main thread's. False if no thread can start, as at shutdown."""
        waiting = [job]  # an executor that cannot start a thread still queues the job, so it goes to whoever is first

        def claim() -> Callable[[], object] | None:
            try:
                return waiting.pop()
            except IndexError:
                return None

        limit = resource.getrlimit(resource.RLIMIT_STACK)[0]
        with self._sizing:
            before = threading.stack_size(UNLIMITED_STACK if limit == resource.RLIM_INFINITY else limit)
            try:
                self._executor.submit(lambda: (own := claim()) and own())
            except RuntimeError:
                return claim() is None
            finally:
                threading.stack_size(before)
        return True

    def submit(self, work: Callable[[], Result]) -> Future[Result]:
        """Start `work`, or do it at once on this thread if no other can start."""
        future = Future[Result]()

        def job() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        if not self.take(job):
            job()
        return future


runners = Workers(None)
# A future's callbacks may wait for later tasks, so they must never use up the threads that those need.
finishers = Workers(sys.maxsize)
