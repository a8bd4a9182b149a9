"""Quadruple precision on x86, where NumPy's `longdouble` has 64 bits of significand and kind 16 has 113.

numpy-quaddtype has the type. Its own casts to and from `longdouble` go through a double, so those are made here.
"""

from __future__ import annotations

import copyreg
from functools import cache
from typing import Any

import numpy as np

from fortlane.abi.kinds import STORAGE
from fortlane.extras import MissingExtraError
from fortlane.runtime.memory import Array

HALF = 1 << 63


@cache
def quad_dtype() -> np.dtype[Any]:
    """Return the dtype of IEEE's binary128. Only a library with such data pays for the import."""
    try:
        from numpy_quaddtype import QuadPrecDType, QuadPrecision
    except ModuleNotFoundError:
        cause = "a `real(16)` value needs the package numpy-quaddtype, which has no wheel for Python 3.15."
        remedy = "Build it with `pip install numpy-quaddtype`, which needs git and a C++ compiler, or use Python 3.14."
        raise MissingExtraError(cause, remedy=remedy) from None

    copyreg.pickle(QuadPrecision, lambda value: (_real, (value.tobytes(),)))  # its own pickles cannot be loaded
    dtype: np.dtype[Any] = QuadPrecDType()
    return dtype


def _real(stored: bytes) -> Any:
    return np.frombuffer(stored, "V16").copy().view(quad_dtype())[0]


def is_quad(dtype: np.dtype[Any]) -> bool:
    return dtype.type.__name__ == "QuadPrecision" and dtype == quad_dtype()


def _halves(array: Array) -> Array:
    return array.flatten(order="F").view(np.uint64).reshape(-1, 2).T


def _joined(low: Array, high: Array, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
    return np.column_stack([low, high]).reshape(-1).view(dtype).reshape(shape, order="F")


def widened(array: Array) -> Array:
    """Return an array of `longdouble` or `clongdouble` as Fortran stores kind 16, which is exact."""
    significand, exponent = _halves(array)
    stored = STORAGE["complex" if array.dtype.kind == "c" else "real", 16]
    return _joined(significand << 49, exponent << 48 | significand << 1 >> 16, stored, array.shape)


def narrowed(stored: Array, to_odd: bool = False) -> Array:
    """Return values of kind 16 as the nearest `longdouble` or `clongdouble`.

    Rounding `to_odd` suits a value that is rounded again, to a narrower type.
    """
    low, high = _halves(stored)
    leading = (high >> 48 & 0x7FFF != 0).astype(np.uint64) << 63
    significand, rest = leading | high << 16 >> 1 | low >> 49, low << 15
    parts = _joined(significand | (to_odd & (rest != 0)), high >> 48, np.dtype(np.longdouble), (-1,))
    if not to_odd:
        is_above = (rest > HALF) | ((rest == HALF) & (significand & 1 == 1))
        with np.errstate(all="ignore"):
            np.nextafter(parts, np.copysign(np.inf, parts), out=parts, where=is_above)
    return parts.view(np.clongdouble if stored.itemsize == 32 else np.longdouble).reshape(stored.shape, order="F")


class QuadComplex(np.clongdouble):
    """A `complex(16)`. Arithmetic sees a `clongdouble`, while its parts, and Fortran, get all the bits."""

    stored: bytes

    @property
    def real(self) -> Any:
        return _real(self.stored[:16])

    @property
    def imag(self) -> Any:
        return _real(self.stored[16:])

    def __reduce__(self) -> tuple[Any, ...]:
        return quad_complex, (self.stored,)

    def __copy__(self) -> QuadComplex:
        return self

    def __deepcopy__(self, memo: object) -> QuadComplex:
        return self


def quad_complex(stored: bytes) -> QuadComplex:
    made = QuadComplex(narrowed(np.frombuffer(stored, "V32"))[0])
    made.stored = stored
    return made
