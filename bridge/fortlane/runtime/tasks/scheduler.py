"""Submitted calls. Each starts when the earlier ones that it conflicts with have ended.

All loads share one order, since they can share arrays, containers and files.
"""

from __future__ import annotations

import atexit
import ctypes
import itertools
import math
import os
import sys
import threading
from collections.abc import Callable
from concurrent import futures
from functools import partial
from typing import Any, TypeVar

from fortlane.runtime.host.extension import opened, set_in_all
from fortlane.runtime.host.signals import holding
from fortlane.runtime.public import Public
from fortlane.runtime.tasks.access_sets import AccessSet
from fortlane.runtime.tasks.workers import finishers, runners

Result = TypeVar("Result")
MAX_PENDING = 100  # `submit` waits past this

# Those that have not ended, or whose error nobody has seen. Only the holder of the gate changes the list.
pending: list[Task] = []
_gate, _clock, _thread = threading.RLock(), itertools.count(), threading.local()


class Task(Public, futures.Future[Any]):
    """A call that `submit` has started, as a `concurrent.futures.Future`.

    Until its error has been seen, the tasks that depend on a failed one do not run, and fail with the same error. An
    error that is never seen is printed at exit, and makes the status 1.
    """

    _public = ("add_done_callback", "cancel", "cancelled", "done", "exception", "result", "running")

    def __init__(self, work: Callable[[], Any], accesses: AccessSet) -> None:
        super().__init__()
        self._work, self._accesses = work, accesses
        self._after = [earlier for earlier in pending if earlier._accesses.conflicts(accesses)]
        self._causes: list[Task] = []  # the tasks whose errors ended it, which may be itself
        self._submitted, self._seen = next(_clock), math.inf
        # Its followers start before the user's own callbacks run, which may wait for them.
        self._ended = ended = futures.Future[None]()
        self.add_done_callback(lambda _: ended.set_result(None))

    def cancel(self) -> bool:
        """Leave the task as it is, since later calls count on it, as in the serial program.

        Returns:
            False, always.
        """
        return False

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Wait for the call, and return its error, which then counts as seen.

        Args:
            timeout: The most seconds to wait, or None for no limit.

        Returns:
            What the call or a task that it depends on has raised, or None.

        Raises:
            TimeoutError: The call has not ended in time. It goes on running.
        """
        error = super().exception(timeout)
        for cause in self._causes[:1]:
            cause._seen = min(cause._seen, next(_clock))
        return error

    def result(self, timeout: float | None = None) -> Any:
        """Wait for the call, and return its result.

        Args:
            timeout: The most seconds to wait, or None for no limit.

        Returns:
            What the driver returns.

        Raises:
            TimeoutError: The call has not ended in time. It goes on running.
            Exception: The call, or a task that it depends on, has raised this.
        """
        self.exception(timeout)
        return super().result()

    def _unseen(self, moment: float = math.inf) -> list[Task]:
        return [cause for cause in self._causes if cause._seen >= moment]

    def _error(self) -> BaseException | None:
        return super().exception()

    def _start(self, _: object = None) -> None:
        if running := next((earlier for earlier in reversed(self._after) if not earlier.done()), None):
            running._ended.add_done_callback(self._start)
        elif not runners.take(self._run):  # the work must still be done
            self._run()

    def _run(self, here: bool = False) -> None:
        self.set_running_or_notify_cancel()
        self._causes = list(
            dict.fromkeys(cause for earlier in self._after for cause in earlier._unseen(self._submitted))
        )
        result, error = None, self._causes[0]._error() if self._causes else None
        if not self._causes:
            try:
                result = run_admitted(self._work)
            except BaseException as caught:
                self._causes, error = [self], caught
        del self._work, self._after  # the arguments are free to go
        finish = partial(self.set_result, result) if error is None else partial(self.set_exception, error)
        if here or not finishers.take(finish):
            finish()


def run_admitted(work: Callable[[], Result]) -> Result:
    """Return `work()`, run as a part of a call that has its turn, so that it waits for no task."""
    before = getattr(_thread, "admitted", False)
    try:
        _thread.admitted = True
        return work()
    finally:
        _thread.admitted = before


def has_turn() -> bool:
    """Return whether this thread is inside a task or a call, so that what it does is a part of that."""
    return getattr(_thread, "admitted", False) or any(library.glue.fortlane_holds_lock() for library in opened)


def _prune() -> None:
    pending[:] = [task for task in pending if not task.done() or task._unseen()]
    if not pending:
        set_in_all("has_tasks", False)


def _await(tasks: list[Task], raises: bool) -> None:
    futures.wait(tasks)
    if raises and (cause := next((cause for task in tasks for cause in task._unseen()), None)):
        cause.result()


def submit(work: Callable[[], Any], accesses: AccessSet, here: bool) -> futures.Future[Any]:
    """Start `work` after the tasks that conflict with `accesses`. With `here`, do it on this thread, at once."""
    if has_turn():
        done: futures.Future[Any] = futures.Future()
        done.set_result(work())
        return done
    return holding(_gate, partial(_enqueue, work, accesses, here))


def _enqueue(work: Callable[[], Any], accesses: AccessSet, here: bool) -> Task:
    _prune()
    _await(pending[: -MAX_PENDING + 1], raises=True)
    task, is_first = Task(work, accesses), all(earlier.done() for earlier in pending)
    pending.append(task)
    try:
        if is_first:
            set_in_all("has_tasks", True)  # from now on, the calls of all loads go through Python
            for library in opened[:]:  # those that are under way in other threads end first
                library.glue.fortlane_lock()
                library.glue.fortlane_unlock()
        _await(task._after if here else [], raises=False)
    except BaseException:  # Ctrl-C: it has not started, and nothing depends on it
        pending.pop()
        raise
    task._run(here) if here else task._start()
    if here and isinstance(task._error(), KeyboardInterrupt):
        task.result()
    return task


def in_turn(accesses: AccessSet, work: Callable[[], Result], raises: bool = True) -> Result:
    """Return `work()`, run after the tasks that conflict and before any new one. Raise an unseen error of theirs."""

    def when_due() -> Result:
        _await([task for task in pending if task._accesses.conflicts(accesses)], raises)
        _prune()
        return run_admitted(work)

    return work() if has_turn() else holding(_gate, when_due)


def _before_fork() -> None:
    if pending and not has_turn():
        futures.wait(pending[:])


def _in_child() -> None:
    """Forget the tasks in a forked child, which has none of the other threads."""
    global _gate  # noqa: PLW0603
    _gate = threading.RLock()
    pending.clear()


@atexit.register
def _report_unseen() -> None:
    errors = [error for task in pending if task in task._unseen() and (error := task._error())]
    for error in errors:
        print("fortlane: a submitted call failed, and its result was never asked for.", file=sys.stderr)
        sys.excepthook(type(error), error, error.__traceback__)
    if errors:
        # Python has chosen its status by now. glibc lets a handler call exit(1), and still runs those that flush files.
        libc = ctypes.CDLL(None)
        libc["__cxa_atexit"](libc.exit, ctypes.c_void_p(1), None)


os.register_at_fork(before=_before_fork, after_in_child=_in_child)
