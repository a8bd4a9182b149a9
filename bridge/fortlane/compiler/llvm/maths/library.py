"""The functions of the C library that gfortran calls, by the names of their intrinsics."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from fortlane.compiler.ir.intrinsics import INTRINSICS
from fortlane.compiler.lanes.foreign import LIBRARY


class Arity(NamedTuple):
    inputs: int
    outputs: int


_RENAMED = {"gamma": "tgamma", "log_gamma": "lgamma", **{f"bessel_{name}": name for name in ("j0", "j1", "y0", "y1")}}

FUNCTIONS: Mapping[str, Arity] = {
    **{name: Arity(len(INTRINSICS[name].parameters), 1) for name in sorted(LIBRARY)},
    "pow": Arity(2, 1),
    "sincos": Arity(1, 2),
}


def symbol(name: str, kind: int) -> str:
    """Return the name of the routine for a block."""
    return f"fl_{name}_{kind}"


def library_symbol(name: str, kind: int) -> str:
    """Return the name of the C library's scalar function."""
    return _RENAMED.get(name, name) + "f" * (kind == 4)
