"""Long work says what it is doing, on a terminal and in a log, and short work says nothing."""

import os
import re
import sys
from contextlib import ExitStack

import pytest

from fortlane import progress


@pytest.fixture
def stderr(monkeypatch):
    """`stderr(reading, writing)` connects standard error, and gives a function that reads up to a text."""
    monkeypatch.delenv("FORTLANE_PROGRESS")
    with ExitStack() as stack:

        def connect(reading, writing):
            stack.callback(os.close, reading)
            monkeypatch.setattr(sys, "stderr", stack.enter_context(open(writing, "w")))

            def until(text):
                seen = ""
                while text not in seen:
                    seen += os.read(reading, 1).decode()
                return seen

            return until

        yield connect


def test_a_terminal_gets_one_line_that_is_redrawn_and_then_erased(stderr, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.01)
    until = stderr(*os.openpty())
    with progress.progress("building k.h"), progress.progress("inner"):
        progress.stage("reading a\x1b\n.f90")
        shown = until("building k.h: reading a.f90")
    print("end", file=sys.stderr, flush=True)
    assert re.fullmatch(r"(\rfortlane \[\d+ s\] building k.h[^\r\n]*)+\r +\rend", shown + until("end"))


def test_a_command_logs_whole_lines_to_a_pipe(stderr, monkeypatch):
    monkeypatch.setattr(progress, "COMMAND_LOG", (0.01, 0.01))
    until = stderr(*os.pipe())
    with progress.progress("checking k.h", is_command=True):
        progress.stage("analysing push")
        assert re.fullmatch(r"(fortlane \[\d+ s\] checking k.h.*\n)+", until("analysing push\n"))


def test_short_work_prints_nothing(stderr):
    until = stderr(*os.pipe())
    with progress.progress("building k.h"):
        progress.stage("linking")
    print("end", file=sys.stderr, flush=True)
    assert until("end") == "end"
