"""The kernels as one would write them for numba.

A port's parameters are named for the Fortran variables, of which it gets copies. Its indices start at 0, whatever
the lower bounds are. It returns the scalar sums.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from suite.catalogue import Array, Kernel
from suite.ports import deposits, gathers, library, searches, stencils, steps


def _first(name: str, places: list[Any]) -> Any:
    return next(getattr(place, name) for place in places if hasattr(place, name))


def bind(kernel: Kernel, k: Any, own: Mapping[str, Array]) -> Callable[[], None]:
    """`own` has the particles and the sums. Tables are copied from `k`, lest one contender warm another's cache."""
    port = _first(kernel.name, [deposits, gathers, library, searches, steps, stencils])
    places = [getattr(k.modules, kernel.module), *(getattr(k.common, block) for block in kernel.commons.split())]
    arguments = [
        own[name] if name in own else np.array(_first(name, places), order="F")
        for name in inspect.signature(port.py_func).parameters
    ]

    call = partial(port, *(each if each.ndim else each.item() for each in arguments))

    def run() -> None:
        for name, total in zip(kernel.sums.split(), call() or (), strict=False):
            own[name][...] = total

    return run
