"""Say on standard error what long work is doing: as a status line on a terminal or in a notebook, and else as a log."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TextIO

QUIET_SECONDS = 2.0
REDRAW_SECONDS = 0.2
# Until the first line of a log, and at most between two of them. The intervals double.
COMMAND_LOG, LIBRARY_LOG = (QUIET_SECONDS, 15.0), (30.0, 300.0)


class _Reporter(threading.Thread):
    """A thread that shows the latest `stage` until `finished` is set."""

    def __init__(self, title: str, stream: TextIO, log: tuple[float, float]) -> None:
        super().__init__(name="fortlane-progress", daemon=True)
        self.title, self.stage, self.finished = title, "", threading.Event()
        self._stream, self._log, self._began = stream, log, time.monotonic()

    def run(self) -> None:
        with suppress(OSError, ValueError):  # the stream has been closed, which is no reason to disturb the work
            if self._stream.isatty():
                self._redraw(os.get_terminal_size(self._stream.fileno()).columns or 80)
            elif type(self._stream).__module__.startswith("ipykernel"):
                self._redraw(120)
            else:
                self._append()

    def _line(self) -> str:
        text = ": ".join(filter(None, (self.title, self.stage)))
        return f"fortlane [{time.monotonic() - self._began:.0f} s] {''.join(filter(str.isprintable, text))}"

    def _redraw(self, columns: int) -> None:
        wait, width = QUIET_SECONDS, 0
        while not self.finished.wait(wait):
            line = self._line()[: columns - 1]
            wait, width = REDRAW_SECONDS, max(width, len(line))
            print(f"\r{line:{width}}", end="", file=self._stream, flush=True)
        if width:
            print(f"\r{'':{width}}\r", end="", file=self._stream, flush=True)

    def _append(self) -> None:
        wait, longest = self._log
        while not self.finished.wait(wait):
            print(self._line(), file=self._stream, flush=True)
            wait = min(2 * wait, longest)


_reporter: ContextVar[_Reporter | None] = ContextVar("reporter", default=None)
_check: ContextVar[Callable[[], None] | None] = ContextVar("check", default=None)


@contextmanager
def progress(title: str, is_command: bool = False) -> Iterator[None]:
    """Report the stages of the work inside, which should print nothing itself. Inside another, it adds nothing.

    A command logs far more often than a call of the library, whose standard error belongs to the user's program.
    """
    if _reporter.get() or sys.stderr is None or os.environ.get("FORTLANE_PROGRESS") == "0":
        yield
        return
    reporter = _Reporter(title, sys.stderr, COMMAND_LOG if is_command else LIBRARY_LOG)
    token = _reporter.set(reporter)
    reporter.start()
    try:
        yield
    finally:
        _reporter.reset(token)
        reporter.finished.set()
        reporter.join()


@contextmanager
def checked_at_each_stage(check: Callable[[], None]) -> Iterator[None]:
    """Call `check` at each `stage` inside, so that it can end the work by raising."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


def stage(text: str) -> None:
    """Name what is being done now, such as "reading push.f90". Only the thread that entered `progress` is heard."""
    if reporter := _reporter.get():
        reporter.stage = text
    if check := _check.get():
        check()
