"""What is given for each particle, such as keys and masks, and the stable order of keys."""

from __future__ import annotations

from typing import Any

import numpy as np

from fortlane.runtime.data.codecs import summary
from fortlane.runtime.data.quadruple import is_quad
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.memory import Array
from fortlane.runtime.particles.allocation import scratch

_KINDS = {"b": "booleans", "iu": "integers", "biuf": "integers or reals"}


def one_each(value: Any, count: int, kinds: str, what: str) -> Array:
    """Return `value` as an array with an element for each of `count` particles, of one of these `kinds` of dtype."""
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{what} cannot be a masked array. Pass `.filled(...)`.")
    is_cupys = hasattr(value, "__cuda_array_interface__") and hasattr(value, "get")
    array = np.asarray(value.get() if is_cupys else value)
    if array.shape == (0,):
        array = np.zeros(0, bool if kinds == "b" else np.int64)
    if array.dtype.kind not in kinds and not ("f" in kinds and is_quad(array.dtype)):
        raise TypeError(f"{what} must be {_KINDS[kinds]}, not {summary(array if array.ndim else value)}.")
    if array.shape != (count,):
        raise ValueError(f"{what} must have shape ({count},), with one for each particle, not {array.shape}.")
    return array


def first_outside(values: Array, limit: int) -> int | None:
    """Return the place of the first of `values` that is not a whole number from 0 to `limit - 1`, or None."""
    if np.issubdtype(values.dtype, np.floating):
        wrong = ~((values >= 0) & (values < np.float64(limit)) & (np.floor(values) == values))
        return int(wrong.argmax()) if wrong.any() else None
    if not len(values) or (values.min() >= 0 and int(values.max()) < limit):
        return None
    return int(((values < 0) | (values >= np.int64(limit))).argmax())


def stable_order(library: Library, keys: Array) -> Array:
    """Return `numpy.argsort(keys, kind="stable")`, from the compiled sort of `library`."""
    if keys.itemsize > 8:  # the ranks of extended reals fit in 64 bits
        keys = np.unique(keys, return_inverse=True)[1]
    is_real, count = keys.dtype.kind == "f", len(keys)
    order = np.empty(count, np.int64)
    with scratch(3 * count, order.dtype) as words, np.errstate(invalid="ignore"):  # of a signalling NaN
        words[:count].view(np.float64 if is_real else np.int64)[...] = keys
        if keys.dtype.kind == "u" and keys.itemsize == 8:
            words[:count] ^= np.iinfo(np.int64).min
        arrays = map(library.address, (words, order, words[count:]))
        library.function("stable_order")(*arrays, count, is_real, library.options.team)
    return order
