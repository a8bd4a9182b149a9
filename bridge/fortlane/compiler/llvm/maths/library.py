"""The functions of the C library that gfortran calls, by the names of their intrinsics."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class Arity(NamedTuple):
    inputs: int
    outputs: int


_RENAMED = {"gamma": "tgamma", "log_gamma": "lgamma", **{f"bessel_{name}": name for name in ("j0", "j1", "y0", "y1")}}
_UNARY = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp log log10 erf erfc"

FUNCTIONS: Mapping[str, Arity] = {
    **dict.fromkeys([*_UNARY.split(), *_RENAMED], Arity(1, 1)),
    **dict.fromkeys(["pow", "atan2", "hypot"], Arity(2, 1)),
    "sincos": Arity(1, 2),
}


def symbol(name: str, kind: int) -> str:
    """Return the name of the routine for a block."""
    return f"fl_{name}_{kind}"


def library_symbol(name: str, kind: int) -> str:
    """Return the name of the C library's scalar function."""
    return _RENAMED.get(name, name) + "f" * (kind == 4)
