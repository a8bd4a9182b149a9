"""What fortlane does about libgomp, which reads its settings and pins the calling thread when it is loaded."""

from __future__ import annotations

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

LIBRARY = "libgomp.so.1"
# How often a waiting thread looks before it sleeps. libgomp's 300,000 last longer than a time slice, during which the
# awaited thread may have no core. These last about as long as it takes to wake a thread. Only x86 pauses between them.
SPINS = 1000 if platform.machine() == "x86_64" else 50_000
BIND_PRIMARY = 2  # omp_proc_bind_primary, under which a whole team shares one place

_loading = threading.Lock()
_places: list[frozenset[int]] | None = None  # None until libgomp is loaded


def bound_cores() -> int | None:
    """Return the number of processors that OMP_PROC_BIND and OMP_PLACES give a team, or None if threads are free."""
    return len(frozenset().union(*_places)) if _places else None


@contextmanager
def loading() -> Iterator[None]:
    """Surround code that may load libgomp. Waits will spin briefly, and this thread keeps its processors.

    Threads and processes inherit the processors of the thread that starts them, so a pinned one would confine tasks,
    numba ops and subprocesses to one place. regions.c binds it for as long as it leads a team.
    """
    global _places  # noqa: PLW0603
    if _places is not None:
        yield
        return
    with _loading:
        was_loaded, before = _library() is not None, os.sched_getaffinity(0)
        sets_spins = not was_loaded and not {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"} & os.environ.keys()
        if sets_spins:
            os.putenv("GOMP_SPINCOUNT", str(SPINS))
        try:
            yield
        finally:
            if sets_spins:
                os.unsetenv("GOMP_SPINCOUNT")
            if library := _library():
                places = _read_places(library)
                if places and os.sched_getaffinity(0) == places[0]:
                    os.sched_setaffinity(0, frozenset().union(*places) if was_loaded else before)
                _places = places[:1] if library.omp_get_proc_bind() == BIND_PRIMARY else places


def _library() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(LIBRARY, os.RTLD_NOLOAD)
    except OSError:
        return None


def _read_places(library: ctypes.CDLL) -> list[frozenset[int]]:
    places = []
    for place in range(library.omp_get_num_places() if library.omp_get_proc_bind() else 0):
        numbers = (ctypes.c_int * library.omp_get_place_num_procs(place))()
        library.omp_get_place_proc_ids(place, numbers)
        places.append(frozenset(numbers))
    return places
