"""The lock of a container, by which Python threads take turns at its particles.

A thread takes the library's lock before those of containers. A callback or a numba function may need them the other way
round, so nobody waits long for one while holding another. Locks are taken and released inside single calls of C
functions, since a signal handler may raise between any two Python statements. The fast paths do as
`signals.holding` does, without its call.
"""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from itertools import compress
from operator import methodcaller
from typing import Any, TypeVar
from weakref import ref

from fortlane.runtime.host.signals import WAITING, holding
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.tasks import scheduler

Result = TypeVar("Result")
FIRST_WAIT, POLL = 0.01, 0.001  # seconds
_RELEASE, _NO_LOCK = methodcaller("release"), nullcontext()
_AT_ONCE = (False,)
_forks = 0


class SharedUse:
    """A use of a container, which keeps other threads from changing it for as long as this object lives."""


class ContainerLock:
    """A `mutex`, and the `shares`: the thread of each SharedUse, and whether it may write. The C entry reads both."""

    def __init__(self) -> None:
        self.mutex: Any = threading.RLock()
        self.shares: dict[ref[SharedUse], tuple[int, bool]] = {}
        self.is_nested = False  # the thread that holds the lock was using the container already
        self.caller: Library | None = None  # whose call holds the lock
        self._forks = _forks

    @property
    def is_in_use(self) -> bool:
        """Tell the holder of the lock whether a call or an operation that is under way relies on this memory."""
        return self.is_nested or bool(self.shares)

    def share(self, writes: bool) -> SharedUse:
        """Return a share for the holder of the lock, who can then let other sharers in."""
        self.shares[ref(share := SharedUse(), self.shares.pop)] = threading.get_ident(), writes
        return share

    def is_plain(self) -> bool:
        """Tell whether the `mutex` may simply be taken. Whoever has it must still look at the shares."""
        return self._forks == _forks and not self.caller

    def run(self, work: Callable[[], Result], writes: bool) -> Result:
        """Do as `run_locked` does for this lock alone, and faster where nobody shares or has borrowed the container."""
        if self.is_plain():
            mutex = self.mutex
            is_nested = mutex._is_owned()
            taken: list[bool] = []
            try:
                taken += map(mutex.acquire, WAITING)
                if not self.shares:
                    was_nested = self.is_nested
                    try:
                        self.is_nested = is_nested
                        return scheduler.run_admitted(work)
                    finally:
                        self.is_nested = was_nested
            finally:
                if taken:
                    mutex.release()
        return run_locked({self: writes}, work)

    def run_call(self, library: Library, work: Callable[[], Result], writes: bool) -> Result:
        """Do as `run_locked` does for this lock and `library`, and faster where nobody uses the container."""
        mutex = self.mutex
        taken: list[bool] = []
        if self.is_plain() and not mutex._is_owned():
            with library:
                try:
                    taken += map(mutex.acquire, _AT_ONCE)
                    if taken[0] and not self.shares:
                        was_nested = self.is_nested
                        try:
                            self.is_nested, self.caller = False, library
                            return scheduler.run_admitted(work)
                        finally:
                            self.is_nested, self.caller = was_nested, None
                finally:
                    if taken and taken[0]:
                        mutex.release()
        return run_locked({self: writes}, work, library)

    def _is_shared_against(self, writes: bool) -> bool:
        me = threading.get_ident()
        return any(thread != me and (writes or they_write) for thread, they_write in list(self.shares.values()))

    def _is_borrowed(self) -> bool:
        """Tell whether this thread runs a callback of the call that holds the lock, as an OpenMP worker may."""
        return bool((library := self.caller) and library.glue.fortlane_holds_lock())

    def _forget_other_threads(self) -> None:
        """Free what the threads of the parent process held when it forked."""
        self._forks, me = _forks, threading.get_ident()
        if not self.mutex._is_owned():
            self.mutex._at_fork_reinit()
            self.caller = None
        for share in [share for share, (thread, _) in self.shares.items() if thread != me]:
            del self.shares[share]


def run_locked(
    wanted: Mapping[ContainerLock, bool],
    work: Callable[[], Result],
    library: Library | None = None,
    joins: bool = False,
) -> Result:
    """Return `work()`, run with these locks and that of `library`. Each lock maps to whether the work may write.

    Unless it `joins` the sharers, it waits for those of other threads that it conflicts with.
    The work does not wait for submitted calls, which may need these locks, so wait for them first.
    """
    locks, patience = sorted(wanted, key=id), FIRST_WAIT
    for lock in locks:
        if lock._forks != _forks:
            lock._forget_other_threads()
    borrowed = [lock for lock in locks if lock.caller and lock._is_borrowed()]
    nested = [lock in borrowed or lock.mutex._is_owned() for lock in locks]
    mutexes = [lock.mutex for lock in locks if lock not in borrowed]
    while True:
        with library or _NO_LOCK:
            taken: list[bool] = []
            releases = map(_RELEASE, compress(mutexes, taken))
            try:
                taken.extend(map(methodcaller("acquire", True, patience), mutexes))
                if all(taken) and (
                    joins or not any(lock.shares and lock._is_shared_against(wanted[lock]) for lock in locks)
                ):
                    return _run(locks, nested, work, library)
            finally:
                deque(releases, 0)
        if all(taken):
            time.sleep(POLL)
        else:
            holding(mutexes[taken.index(False)], lambda: None)
            patience *= 2


def _run(locks: list[ContainerLock], nested: list[bool], work: Callable[[], Result], library: Library | None) -> Result:
    before = [(lock, lock.is_nested, lock.caller) for lock in locks]
    try:
        for lock, is_nested in zip(locks, nested, strict=True):
            lock.is_nested, lock.caller = is_nested, lock.caller if is_nested else library
        return scheduler.run_admitted(work)
    finally:
        for lock, was_nested, caller in before:
            lock.is_nested, lock.caller = was_nested, caller


def _count_fork() -> None:
    global _forks  # noqa: PLW0603
    _forks += 1


os.register_at_fork(after_in_child=_count_fork)
