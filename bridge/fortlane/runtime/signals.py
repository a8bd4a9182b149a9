"""Postpone Python's signal handlers, so that one that raises cannot leave a change half made.

Python runs a handler on the main thread between any two statements, whichever thread the signal reached.
Blocking signals therefore does not help, and the handlers themselves are replaced for a moment.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found, unused-ignore]  # `signal` wraps these in slow conversions to enums
import ctypes
import threading
from collections.abc import Callable
from itertools import compress
from types import FrameType
from typing import TypeVar

Result = TypeVar("Result")
_NUMBERS = sorted(_signal.valid_signals())
_sigaction = ctypes.PyDLL(None).sigaction
_Action = ctypes.c_char * 256  # room for a `struct sigaction`


class _Postponed:
    """Stands in for the handler of one signal, and notes its arrival. Once `is_over`, it passes the signal on."""

    def __init__(self, number: int) -> None:
        self.number, self.handler = number, _signal.getsignal(number)
        self.is_over, self.frames = False, list[FrameType | None]()
        self._action = _Action()
        _sigaction(number, None, self._action)

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self.is_over:
            self.handler(number, frame)
        else:
            self.frames[:] = [frame]

    def install(self, handler: object) -> None:
        """Change the handler in Python, and keep the flags and any handler that C code has set for the signal."""
        try:
            _signal.signal(self.number, handler)
        finally:
            _sigaction(self.number, self._action, None)

    def end(self) -> None:
        """Put the handler back, and run it if its signal came. Calling it again does what is still to be done."""
        self.is_over = True
        if _signal.getsignal(self.number) is self:
            self.install(self.handler)
        if self.frames:
            self.handler(self.number, self.frames.pop())


def uninterrupted(work: Callable[[], Result]) -> Result:
    """Return `work()`. The handlers of signals that arrive meanwhile run after it."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    return _postponing(list(compress(_NUMBERS, map(callable, map(_signal.getsignal, _NUMBERS)))), work)


def _postponing(numbers: list[int], work: Callable[[], Result]) -> Result:
    if not numbers:
        return work()
    postponed = _Postponed(numbers[0])
    try:
        postponed.install(postponed)
        return _postponing(numbers[1:], work)
    finally:
        try:
            postponed.end()
        finally:  # the handler of another signal, which is back already, may have cut that short
            postponed.is_over = True
            postponed.end()
