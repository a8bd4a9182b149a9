"""The switches and counters of parallel loops, as fortran/runtime/trials.f90 declares them."""

from __future__ import annotations

import ctypes


class Trial(ctypes.Structure):
    SYMBOL = "fortlane_trial"
    _fields_ = (
        ("turns", ctypes.c_int64),
        ("in_order", ctypes.c_int64),
        ("slack", ctypes.c_double),
        ("claims", ctypes.c_int64),
        ("checks", ctypes.c_int64),
    )


class Tally(ctypes.Structure):
    SYMBOL = "fortlane_tally"
    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in ("threads", "lanes", "small", "unsafe", "team", "cuda", "work", "bytes", "sorted")
    )
