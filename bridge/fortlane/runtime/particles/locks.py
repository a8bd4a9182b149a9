"""The lock of a container, by which Python threads take turns at its particles.

A thread takes the library's lock before those of containers. A callback or a numba function may need them the other way
round, so nobody waits long for one while holding another. Locks are taken and released inside single calls of C
functions, since a signal handler may raise between any two Python statements.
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
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import ref

from fortlane.runtime.tasks import scheduler

if TYPE_CHECKING:
    from fortlane.runtime.library.loaded import Library

Result = TypeVar("Result")
FIRST_WAIT, POLL = 0.01, 0.001  # seconds
_RELEASE, _NO_LOCK = methodcaller("release"), nullcontext()
_forks = 0


class Share:
    """Keeps other threads from changing a container for as long as this object lives."""


class Guard:
    """`shares` holds the thread of each live `Share`, and whether it may write. The C entry reads it and `lock`."""

    def __init__(self) -> None:
        self.lock: Any = threading.RLock()
        self.shares: dict[ref[Share], tuple[int, bool]] = {}
        self.is_nested = False  # the thread that holds the lock was using the container already
        self.caller: Library | None = None  # whose call holds the lock
        self._forks = _forks

    @property
    def is_in_use(self) -> bool:
        """Tell the holder of the lock whether a call or an operation that is under way relies on this memory."""
        return self.is_nested or bool(self.shares)

    def share(self, writes: bool) -> Share:
        """Return a share for the holder of the lock, who can then let other sharers in."""
        self.shares[ref(share := Share(), self.shares.pop)] = threading.get_ident(), writes
        return share

    def run(self, work: Callable[[], Result], writes: bool) -> Result:
        """Do as `holding` does for this guard alone, and faster where nobody shares or has borrowed the container."""
        if self._forks == _forks and not self.caller:
            is_nested = self.lock._is_owned()
            with self.lock:
                if not self.shares:
                    was_nested = self.is_nested
                    try:
                        self.is_nested = is_nested
                        return scheduler.run_admitted(work)
                    finally:
                        self.is_nested = was_nested
        return holding({self: writes}, work)

    def _is_shared_against(self, writes: bool) -> bool:
        me = threading.get_ident()
        return any(thread != me and (writes or they_write) for thread, they_write in list(self.shares.values()))

    def _is_borrowed(self) -> bool:
        """Tell whether this thread runs a callback of the call that holds the lock, as an OpenMP worker may."""
        return bool((library := self.caller) and library.glue.fortlane_holds_lock())

    def _forget_other_threads(self) -> None:
        """Free what the threads of the parent process held when it forked."""
        self._forks, me = _forks, threading.get_ident()
        if not self.lock._is_owned():
            self.lock._at_fork_reinit()
            self.caller = None
        for share in [share for share, (thread, _) in self.shares.items() if thread != me]:
            del self.shares[share]


def holding(
    wanted: Mapping[Guard, bool], work: Callable[[], Result], library: Library | None = None, joins: bool = False
) -> Result:
    """Return `work()`, run with these locks and that of `library`. Each guard maps to whether the work may write.

    Unless it `joins` the sharers, it waits for those of other threads that it conflicts with.
    The work does not wait for submitted calls, which may need these locks, so wait for them first.
    """
    guards, patience = sorted(wanted, key=id), FIRST_WAIT
    for guard in guards:
        if guard._forks != _forks:
            guard._forget_other_threads()
    borrowed = [guard for guard in guards if guard.caller and guard._is_borrowed()]
    nested = [guard in borrowed or guard.lock._is_owned() for guard in guards]
    locks = [guard.lock for guard in guards if guard not in borrowed]
    while True:
        with library or _NO_LOCK:
            taken: list[bool] = []
            releases = map(_RELEASE, compress(locks, taken))
            try:
                taken.extend(map(methodcaller("acquire", True, patience), locks))
                if all(taken) and (joins or not any(g.shares and g._is_shared_against(wanted[g]) for g in guards)):
                    return _run(guards, nested, work, library)
            finally:
                deque(releases, 0)
        if all(taken):
            time.sleep(POLL)
        else:
            with locks[taken.index(False)]:
                patience *= 2


def _run(guards: list[Guard], nested: list[bool], work: Callable[[], Result], library: Library | None) -> Result:
    before = [(guard, guard.is_nested, guard.caller) for guard in guards]
    try:
        for guard, is_nested in zip(guards, nested, strict=True):
            guard.is_nested, guard.caller = is_nested, guard.caller if is_nested else library
        return scheduler.run_admitted(work)
    finally:
        for guard, was_nested, caller in before:
            guard.is_nested, guard.caller = was_nested, caller


def _count_fork() -> None:
    global _forks  # noqa: PLW0603
    _forks += 1


os.register_at_fork(after_in_child=_count_fork)
