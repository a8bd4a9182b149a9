"""Run something in a copy of this process, so that whatever it changes is gone afterwards."""

from __future__ import annotations

import ctypes
import gc
import mmap
import os
import pickle
import re
import select
import signal
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numpy as np

from fortlane.abi.layouts import FORBIDDEN_STATUS, OVERRUN_STATUS
from fortlane.errors import VerifyError
from fortlane.runtime.host.mappings import mappings
from fortlane.runtime.memory import Array

T = TypeVar("T")
_MADV_POPULATE_WRITE = 23
TOUCHED_BYTES = 1 << 30
STALL_SECONDS = 10  # for which all threads of a copy must wait for each other before it is ended
_MPI = re.compile(r"libf?mpi")


class Crash(Exception):
    """The copy died without an answer."""


class ReachedMPI(Crash):
    """The copy was ended as it entered the MPI library."""


class MPILibrary:
    """The code of MPI in this process. A forked copy must never run it, since it would speak for the rank."""

    def __init__(self, call: VerifyError, forbid: int) -> None:
        """`call` is the error for the nearest call of MPI, and `forbid` the address of `fortlane_forbid`."""
        self.at, self._forbid = call.at, ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t)(forbid)
        self._code = [span for span, mode, path in mappings() if "x" in mode and _MPI.match(os.path.basename(path))]
        if not self._code:
            raise VerifyError(call.cause, call.at, "Link MPI as a shared library, or verify its other routines.")

    def forbid(self) -> None:
        if any(self._forbid(span.start, len(span)) for span in self._code):
            raise VerifyError("verify() cannot keep a copy of the process from calling MPI.", self.at)


class Fork:
    """A forked copy of this process, which gives one answer. What it prints is dropped."""

    def __init__(self, mpi: MPILibrary | None = None) -> None:
        reading, self._writing = os.pipe()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)  # OpenMP's threads are dismissed before a fork
                self._child = os.fork()
        except OSError:
            os.close(reading)
            os.close(self._writing)
            raise
        self._reading, self.is_child = reading, not self._child
        os.close(reading if self.is_child else self._writing)
        if self.is_child:
            gc.freeze()  # a collection would copy all of Python's memory, and finalise the parent's garbage
            with self.reporting_errors():
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                if mpi:
                    mpi.forbid()

    def answer(self) -> Any:
        """Return or raise what the copy sends."""
        outcome = None
        with open(self._reading, "rb") as answers:
            try:
                self._await_answer()
                outcome = pickle.load(answers)
            except (EOFError, pickle.UnpicklingError):
                pass
            except BaseException:
                os.kill(self._child, signal.SIGKILL)
                raise
            finally:
                code = os.waitstatus_to_exitcode(os.waitpid(self._child, 0)[1])
        if code == OVERRUN_STATUS:
            raise Crash("wrote outside a temporary array or a thread's copy of a variable")
        if code == FORBIDDEN_STATUS:
            raise ReachedMPI("called MPI")
        if outcome is None:
            raise Crash(f"ended its process ({signal.strsignal(-code) if code < 0 else f'exit status {code}'})")
        result, error = outcome
        if error:
            raise error
        return result

    def _await_answer(self) -> None:
        """Wait until the copy sends or ends. Raise VerifyError if it waits for a thread that the fork left behind."""
        arrival, before = select.poll(), None
        arrival.register(self._reading, select.POLLIN)
        while not arrival.poll(1000 * STALL_SECONDS):
            if (waits := _waits_of(self._child)) and waits == before:
                raise VerifyError(
                    "verify() runs the call in a forked copy of the process, and there it waits for ever. A library "
                    "that keeps threads of its own, such as FFTW, loses them in a fork.",
                    remedy="Set that library up with one thread, or verify a routine that does not call it.",
                )
            before = waits

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """In the copy, end with any error that the block raises."""
        try:
            yield
        except BaseException as error:
            self.fail(error)

    def reply(self, work: Callable[[], object]) -> NoReturn:
        """In the copy, end with what `work()` returns or raises."""
        with self.reporting_errors():
            result = work()
        self._send(result, None)

    def fail(self, error: BaseException) -> NoReturn:
        trace = "".join(traceback.format_exception(error))
        try:
            sent: BaseException = pickle.loads(pickle.dumps(error))
        except Exception:  # its class may be local, or hold anything
            sent = RuntimeError(f"{type(error).__name__}: {error}")
        sent.add_note(f"In a copy of the process, during verify():\n{trace}")
        self._send(None, sent)

    def _send(self, result: object, error: BaseException | None) -> NoReturn:
        try:
            with open(self._writing, "wb") as answer:
                pickle.dump((result, error), answer, pickle.HIGHEST_PROTOCOL)
        finally:
            os._exit(0)  # so that no buffer is written out twice, and no exit handler runs


def in_fork(work: Callable[[], T], mpi: MPILibrary | None = None) -> T:
    """Return or raise what `work()` does in a forked copy of this process."""
    fork = Fork(mpi)
    if fork.is_child:
        fork.reply(work)
    result: T = fork.answer()
    return result


def _waits_of(process: int) -> list[list[str]] | None:
    """Return each thread's counts of context switches if all of them wait for locks, and otherwise None."""
    with suppress(OSError):  # a thread has ended
        threads = sorted(Path(f"/proc/{process}/task").iterdir())
        if all("futex" in (thread / "wchan").read_text() for thread in threads):
            return [
                re.findall(r"ctxt_switches:\s*(\d+)", (thread / "status").read_text("latin-1")) for thread in threads
            ]
    return None


def prepare_memory(arrays: Mapping[str, Array], is_timed: bool) -> None:
    """Refuse those of `arrays` that a forked copy shares. Touch the others if the timing must omit page faults."""
    shared = [span for span, mode, _ in mappings() if mode == "rw-s"]
    libc, budget = ctypes.CDLL(None), TOUCHED_BYTES if is_timed else 0
    for name, array in arrays.items():
        if not array.size or not array.flags.writeable:
            continue
        start, end = np.lib.array_utils.byte_bounds(array)
        if any(span.start < end and start < span.stop for span in shared):
            cause = f"`{name}` lies in shared or file-mapped memory, where verify() cannot undo a write."
            raise VerifyError(cause, remedy="Pass a copy of it.")
        if mmap.PAGESIZE <= end - start <= budget:
            budget -= array.nbytes
            page = start & -mmap.PAGESIZE
            libc.madvise(ctypes.c_void_p(page), ctypes.c_size_t(end - page), _MADV_POPULATE_WRITE)
