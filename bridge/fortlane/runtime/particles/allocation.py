"""Allocate containers and scratch for one operation. A store is an array of structures with room for more particles."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fortlane.runtime.host.signals import uninterrupted
from fortlane.runtime.memory import Array, root_of
from fortlane.runtime.particles.pages import Pages

ALIGNMENT = 64
MAX_BYTES = 1 << 56
PAGED_BYTES = 1 << 25  # malloc maps larger blocks afresh anyway, and reuses smaller ones, which is faster
# A modest scratch block is kept, since faulting it in again would cost more than its use.
KEPT_BYTES, KEPT_BLOCKS = 1 << 25, 3
_free: list[Array] = []


def aligned(structures: int, dtype: np.dtype[Any]) -> Array:
    """Return zeroed structures on the heap."""
    size = structures * dtype.itemsize
    padded = np.zeros(size + ALIGNMENT, np.uint8)
    start = -padded.ctypes.data % ALIGNMENT
    return padded[start : start + size].view(dtype)


def paged(structures: int, dtype: np.dtype[Any]) -> Array | None:
    """Return zeroed structures that can grow in place, or None if no more of those can be had."""
    pages = Pages.map(structures * dtype.itemsize)
    return pages.as_array(dtype) if pages else None


def pages_of(store: Array) -> Pages | None:
    base: object = root_of(store).base
    return base if isinstance(base, Pages) else None


def _room_for(count: int, lanes: int, dtype: np.dtype[Any]) -> int:
    """Return the structures for a quarter more particles. They take no memory until they are written."""
    if count * dtype.itemsize // lanes >= MAX_BYTES:
        raise ValueError(f"{count} particles are more than any memory holds.")
    return (count + count // 4) // lanes + 1


def allocate(count: int, lanes: int, dtype: np.dtype[Any]) -> Array:
    """Return a zeroed store for this many particles."""
    structures = _room_for(count, lanes, dtype)
    store = paged(structures, dtype) if structures * dtype.itemsize >= PAGED_BYTES else None
    return aligned(structures, dtype) if store is None else store


def extended(store: Array, count: int, lanes: int) -> Array | None:
    """Return a longer store at the same address, or None if this one cannot grow in place."""
    pages, size = pages_of(store), _room_for(count, lanes, store.dtype) * store.itemsize
    return pages.as_array(store.dtype) if pages and uninterrupted(lambda: pages.grow(size)) else None


@contextmanager
def scratch(count: int, dtype: np.dtype[Any]) -> Iterator[Array]:
    """Yield an array of `count` elements of `dtype`, with any content."""
    size = count * dtype.itemsize
    if size > KEPT_BYTES:
        yield np.empty(count, dtype)
        return
    try:
        block = _free.pop()
    except IndexError:
        block = np.empty(KEPT_BYTES, np.uint8)  # only the part that is written takes memory
    try:
        yield np.ndarray(count, dtype, block)
    finally:
        _free.append(block)
        del _free[KEPT_BLOCKS:]
