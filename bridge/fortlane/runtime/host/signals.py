"""Postpone Python's signal handlers, so that one that raises cannot leave a change half made.

Python runs a handler on the main thread between any two statements, whichever thread the signal reached.
Blocking signals therefore does not help, and the handlers themselves are replaced for a moment.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found, unused-ignore]  # `signal` wraps these in slow conversions to enums
import ctypes
import os
import threading
from collections.abc import Callable
from functools import partial
from itertools import compress
from types import FrameType
from typing import Any, TypeVar

Result = TypeVar("Result")
WAITING = (True,)  # the arguments for `map(mutex.acquire, ...)`
_NUMBERS = sorted(_signal.valid_signals())
_sigaction = ctypes.PyDLL(None).sigaction
_Action = ctypes.c_char * 256  # room for a `struct sigaction`


class _Main:
    """The state of the main thread, which alone runs handlers."""

    def __init__(self) -> None:
        self.is_postponing = False
        self.arrived: dict[int, Callable[[], object]] = {}

    def run_handlers(self) -> None:
        """Run the handler of each signal that has arrived, also after one of them has raised."""
        if self.arrived:
            try:
                self.arrived.pop(next(iter(self.arrived)))()
            finally:
                self.run_handlers()


_main = _Main()
os.register_at_fork(after_in_child=lambda: vars(_main).update(vars(_Main())))


class _StandIn:
    """A stand-in for the handler of one signal, which runs that handler now or later."""

    def __init__(self, number: int) -> None:
        self.number, self.handler, self._action = number, _signal.getsignal(number), _Action()
        _sigaction(number, None, self._action)

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if _main.is_postponing:
            _main.arrived[number] = partial(self.handler, number, frame)
        else:
            self.handler(number, frame)

    def swap(self, old: object, new: object) -> None:
        """Change the handler in Python, and keep the flags and any handler that C code has set for the signal."""
        if _signal.getsignal(self.number) is old:
            try:
                _signal.signal(self.number, new)
            finally:
                _sigaction(self.number, self._action, None)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def uninterrupted(work: Callable[[], Result]) -> Result:
    """Return `work()`. The handlers of signals that arrive meanwhile run after it."""
    if _main.is_postponing or not _is_main_thread():
        return work()
    handled = compress(_NUMBERS, map(callable, map(_signal.getsignal, _NUMBERS)))
    stand_ins = [_StandIn(number) for number in handled]
    try:
        _main.is_postponing = True
        for stand_in in stand_ins:
            stand_in.swap(stand_in.handler, stand_in)
        return work()
    finally:
        try:
            _remove(stand_ins)
        except BaseException:  # from a handler that was back already
            _remove(stand_ins)
            raise
        finally:
            _main.is_postponing = False
            _main.run_handlers()


def _remove(stand_ins: list[_StandIn]) -> None:
    for stand_in in stand_ins:
        stand_in.swap(stand_in, stand_in.handler)


def holding(mutex: Any, work: Callable[[], Result]) -> Result:
    """Return `work()`, run under a mutex. Python 3.14 may run a handler as `with` takes one, and never release it."""
    taken: list[bool] = []
    try:
        taken += map(mutex.acquire, WAITING)  # no handler runs between the call and the record of it
        return work()
    finally:
        if taken:
            mutex.release()


def interruptible(work: Callable[[], Result]) -> Result:
    """Return `work()`, during which handlers run at once, even inside `uninterrupted`."""
    if not _main.is_postponing or not _is_main_thread():
        return work()
    try:
        _main.is_postponing = False
        _main.run_handlers()
        return work()
    finally:
        _main.is_postponing = True
