"""Run something in a copy of this process, so that whatever it changes is gone afterwards."""

from __future__ import annotations

import ctypes
import mmap
import os
import pickle
import signal
import traceback
import warnings
from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np

from fortlane.abi.layouts import OVERRUN_STATUS
from fortlane.errors import VerifyError
from fortlane.runtime.memory import Array

T = TypeVar("T")
_MADV_POPULATE_WRITE = 23
TOUCHED_BYTES = 1 << 30


class Crash(Exception):
    """The copy died without an answer."""


def in_fork(work: Callable[[], T]) -> T:
    """Return or raise what `work()` does in a forked copy of this process. What it prints is dropped."""
    reading, writing = os.pipe()
    with open(reading, "rb") as answers:
        with open(writing, "wb") as answer, warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # OpenMP's threads are dismissed before a fork
            child = os.fork()
            if not child:
                try:
                    pickle.dump(_outcome(work), answer, pickle.HIGHEST_PROTOCOL)
                    answer.flush()
                finally:
                    os._exit(0)  # so that no buffer is written out twice, and no exit handler runs
        outcome = None
        try:
            outcome = pickle.load(answers)
        except (EOFError, pickle.UnpicklingError):
            pass
        except BaseException:
            os.kill(child, signal.SIGKILL)
            raise
        finally:
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code == OVERRUN_STATUS:
        raise Crash("wrote outside a temporary array or a thread's copy of a variable")
    if outcome is None:
        raise Crash(f"ended its process ({signal.strsignal(-code) if code < 0 else f'exit status {code}'})")
    result: T
    result, error = outcome
    if error:
        raise error
    return result


def _outcome(work: Callable[[], object]) -> tuple[object, BaseException | None]:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    try:
        return work(), None
    except BaseException as error:
        trace = "".join(traceback.format_exception(error))
        try:
            sent: BaseException = pickle.loads(pickle.dumps(error))
        except Exception:  # its class may be local, or hold anything
            sent = RuntimeError(f"{type(error).__name__}: {error}")
        sent.add_note(f"In a copy of the process, during verify():\n{trace}")
        return None, sent


def prepare_memory(arrays: Mapping[str, Array]) -> None:
    """Refuse those of `arrays` that a forked copy shares, and touch the others, so that timings omit page faults."""
    with open("/proc/self/maps") as maps:
        shared = [[int(end, 16) for end in line.split()[0].split("-")] for line in maps if line.split()[1] == "rw-s"]
    libc, budget = ctypes.CDLL(None), TOUCHED_BYTES
    for name, array in arrays.items():
        if not array.size or not array.flags.writeable:
            continue
        start, end = np.lib.array_utils.byte_bounds(array)
        if any(first < end and start < last for first, last in shared):
            cause = f"`{name}` lies in shared or file-mapped memory, where verify() cannot undo a write."
            raise VerifyError(cause, remedy="Pass a copy of it.")
        if mmap.PAGESIZE <= end - start <= budget:
            budget -= array.nbytes
            page = start & -mmap.PAGESIZE
            libc.madvise(ctypes.c_void_p(page), ctypes.c_size_t(end - page), _MADV_POPULATE_WRITE)
