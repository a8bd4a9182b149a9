"""Conversions between Python values and the intrinsic types as Fortran stores them."""

from __future__ import annotations

from functools import cache, cached_property
from typing import Any

import numpy as np

from fortlane.abi.kinds import STORAGE
from fortlane.runtime.data.quadruple import QuadComplex, is_quad, narrowed, quad_complex, quad_dtype, widened
from fortlane.runtime.data.raw_views import RawView
from fortlane.runtime.memory import Array, read_only

# The kinds of NumPy data that each type takes.
_ACCEPTED = {"integer": "iub", "real": "fiu", "complex": "cfiu", "logical": "b", "character": "SU"}


def summary(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype}"
    return "None" if value is None else getattr(value, "_title", None) or type(value).__name__


class Codec:
    """The conversions of the numeric type `base(kind)`. Python sees `dtype`. `what` names a value in messages."""

    def __init__(self, base: str, kind: int) -> None:
        self.base = base
        self.declared = self.title = f"{base}({kind})"
        self._storage = STORAGE[base, kind]
        self._safe = 127 * 256 ** (min(self._storage.itemsize, 4) - 1)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return self._storage

    def is_dtype_of(self, value: object) -> bool:
        return hasattr(value, "dtype") and bool(value.dtype == self.dtype)

    def storage(self, length: int) -> np.dtype[Any]:
        return self._storage

    def accept(self, value: object, what: str) -> Array:
        """Return `value` as an array of `dtype`, which is a copy only if need be. Nothing is lost but rounding."""
        given = value if type(value) is np.ndarray and value.dtype is self.dtype else self._as_array(value, what)
        if given.dtype == self.dtype:
            return given
        if self.is_safe(value):
            return given.astype(self.dtype)
        with np.errstate(all="ignore"):
            converted = given.astype(self.dtype, order="F")
        if self.base == "integer":
            lost = bool(np.any(converted != given))
        else:
            lost = given.dtype.kind in "fc" and bool(np.any(np.isinf(converted) & np.isfinite(given)))
        if lost:
            raise ValueError(f"{what} is out of the range of {self.title}.")
        return converted

    def is_safe(self, value: Any) -> bool:
        """Return whether `value` is a number that NumPy can store as `dtype` with no check of its type or range."""
        kind = type(value)
        if kind is int or (kind is float and self.base != "integer"):
            return bool(abs(value) <= self._safe)
        return kind is self.dtype.type

    def _as_array(self, value: object, what: str) -> Array:
        if isinstance(value, np.ma.MaskedArray):
            raise TypeError(f"{what} is a masked array, and Fortran would not see the mask. Pass `.filled(...)`.")
        try:
            given = np.asarray(value)
        except ValueError:
            raise ValueError(f"{what} must be rectangular.") from None
        if is_quad(given.dtype):
            given = narrowed(given, to_odd=self.dtype.char not in "gG")
        if given.dtype == object and given.size and all(type(item) is int for item in given.flat):
            if self.base == "integer":
                raise ValueError(f"{what} is out of the range of {self.title}.")
            given = given.astype(np.longdouble)
        if given.size == 0 and not isinstance(value, np.ndarray):
            return given.astype(self.dtype)
        if given.dtype.kind not in _ACCEPTED[self.base]:
            found = f"a list of {given.dtype}" if isinstance(value, list) else summary(value)
            raise TypeError(f"{what} must be {self.title}, not {found}.")
        return given

    def writes_to(self, dtype: np.dtype[Any]) -> bool:
        """Return whether an array of `dtype` can take Fortran's writes."""
        return dtype == self.dtype

    def encode(self, array: Array, length: int | None, what: str) -> Array:
        """Return an accepted `array` as Fortran stores it, with strings of `length`. It may be the same array."""
        return array if array.flags.f_contiguous and array.flags.aligned else array.copy(order="F")

    def decode(self, stored: Array) -> Array:
        """Return the values in `stored` as an array of `dtype`."""
        return stored

    def store(self, target: Array, stored: Array) -> None:
        """Put the values in `stored` back into a caller's array, whose dtype `writes_to` has passed."""
        target[...] = self.decode(stored)

    def expose(self, stored: Array) -> Array:
        """Return a view through which Python reads and writes `stored`, which is Fortran's memory."""
        return stored

    def scalar(self, stored: Array) -> Any:
        return self.decode(stored).item()


class Logical(Codec):
    def __init__(self, base: str, kind: int) -> None:
        super().__init__(base, kind)
        self.dtype, self.title = np.dtype(bool), "logical (bool)"
        self._lowest_byte = np.dtype({"names": ["low"], "formats": [bool], "itemsize": kind})

    def encode(self, array: Array, length: int | None, what: str) -> Array:
        return array.astype(self._storage, order="F")

    def decode(self, stored: Array) -> Array:
        return np.asarray(stored != 0)

    def expose(self, stored: Array) -> Array:
        # Python writes one byte of each element, so what a fresh allocation left in the others must go.
        if stored.flags.writeable and stored.size and stored.view(f"u{stored.itemsize}").max() > 1:
            stored[...] = stored != 0
        return stored.view(self._lowest_byte)["low"]


class Text(Codec):
    """The conversions of strings, which Fortran pads with blanks and NumPy with zeros."""

    def __init__(self, base: str, kind: int) -> None:
        super().__init__(base, kind)
        self.title = "character (str, or S<n> in an array)"

    def storage(self, length: int) -> np.dtype[Any]:
        return np.dtype(f"S{max(length, 1)}")

    def accept(self, value: object, what: str) -> Array:
        given = self._as_array(value, what)
        return np.asarray(np.char.encode(given, "utf-8", "surrogateescape")) if given.dtype.kind == "U" else given

    def writes_to(self, dtype: np.dtype[Any]) -> bool:
        return dtype.kind == "S"

    def encode(self, array: Array, length: int | None, what: str) -> Array:
        length = array.itemsize if length is None else length
        padded = np.array(array, self.storage(length), order="C")
        if array.size and array.itemsize > length and (np.char.str_len(self.decode(array)) > length).any():
            raise ValueError(f"{what} holds at most {length} characters.")
        codes = padded.reshape(-1).view(np.uint8).reshape(-1, padded.itemsize)
        codes[np.arange(padded.itemsize) >= np.char.str_len(padded).reshape(-1, 1)] = ord(" ")
        return padded.copy(order="F")

    def decode(self, stored: Array) -> Array:
        return np.asarray(np.char.rstrip(np.asarray(stored), b" "))

    def expose(self, stored: Array) -> Array:
        return stored.view(Strings)

    def scalar(self, stored: Array) -> Any:
        return stored.tobytes().rstrip(b" \0").decode("utf-8", "surrogateescape")


class Strings(RawView):
    """A view of a character array, which pads what is assigned to it with blanks."""

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.dtype.kind == "S":
            text, what = codec("character", 1), "an element of this array"
            value = text.encode(text.accept(value, what), self.itemsize, what)
        super().__setitem__(key, value)

    def fill(self, value: Any) -> None:
        self[...] = value


class Quadruple(Codec):
    """The conversions of `real(16)` on x86. A structured array holds it as raw bytes, which are taken as they are."""

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return quad_dtype()  # which may be missing, and `storage` does without

    def is_dtype_of(self, value: object) -> bool:
        return isinstance(value, np.ndarray | np.generic) and is_quad(value.dtype)

    def accept(self, value: object, what: str) -> Array:
        if isinstance(value, list | tuple) or type(value) is int:  # NumPy would round all items to one type first
            items = np.array(value, object)
            parts = [self.dtype.type(x) if type(x) in (int, float) else self.accept(x, what) for x in items.flat]
            return np.array(parts, self.dtype).reshape(items.shape)
        given = np.asanyarray(value)
        if given.dtype in (self.dtype, self._storage) and not isinstance(given, np.ma.MaskedArray):
            return np.asarray(given).view(self.dtype)
        return widened(self._as_array(value, what).astype(np.longdouble)).view(self.dtype)

    def writes_to(self, dtype: np.dtype[Any]) -> bool:
        return dtype in (self._storage, np.longdouble) or is_quad(dtype)

    def encode(self, array: Array, length: int | None, what: str) -> Array:
        return super().encode(array.view(self.dtype), length, what).view(self._storage)

    def decode(self, stored: Array) -> Array:
        return stored.view(self.dtype)

    def expose(self, stored: Array) -> Array:
        return stored.view(self.dtype)

    def store(self, target: Array, stored: Array) -> None:
        target[...] = narrowed(stored) if target.dtype == np.longdouble else stored.view(target.dtype)


class ComplexQuadruple(Codec):
    """The conversions of `complex(16)` on x86, for which no dtype exists. Scalars and raw bytes keep all bits."""

    def __init__(self, base: str, kind: int) -> None:
        super().__init__(base, kind)
        self.dtype = np.dtype(np.clongdouble)

    def accept(self, value: object, what: str) -> Array:
        if isinstance(value, QuadComplex):
            return np.array(value.stored, self._storage)
        if isinstance(value, list | tuple):
            items = np.array(value, object)
            parts = [self.encode(self.accept(item, what), None, what) for item in items.flat]
            return np.array(parts, self._storage).reshape(items.shape)
        if isinstance(value, np.ndarray | np.generic) and value.dtype == self._storage:
            return np.asarray(value)
        if isinstance(value, np.ndarray | np.generic) and is_quad(value.dtype):
            return np.stack([value, np.zeros_like(value)], -1).view("V16").copy().view(self._storage)[..., 0]
        return super().accept(value, what)

    def writes_to(self, dtype: np.dtype[Any]) -> bool:
        return dtype in (self.dtype, self._storage)

    def encode(self, array: Array, length: int | None, what: str) -> Array:
        return array.copy(order="F") if array.dtype == self._storage else widened(array)

    def decode(self, stored: Array) -> Array:
        return narrowed(stored)

    def expose(self, stored: Array) -> Array:
        return read_only(self.decode(stored))

    def scalar(self, stored: Array) -> Any:
        return quad_complex(stored.tobytes())

    def store(self, target: Array, stored: Array) -> None:
        target[...] = stored if target.dtype == self._storage else self.decode(stored)


@cache
def codec(base: str, kind: int) -> Codec:
    if STORAGE[base, kind].kind == "V":
        return (Quadruple if base == "real" else ComplexQuadruple)(base, kind)
    return {"logical": Logical, "character": Text}.get(base, Codec)(base, kind)


def text_length(value: object) -> int:
    """Return the bytes of the string `value`. Its dtype would not do, since none has the length 0."""
    text = value.item() if isinstance(value, np.ndarray) else value
    return len(text.encode("utf-8", "surrogateescape")) if isinstance(text, str) else len(text)  # type: ignore[arg-type]
