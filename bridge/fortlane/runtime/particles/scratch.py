"""Memory for one operation. A modest block is kept, since faulting it in again would cost more than its use."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fortlane.runtime.memory import Array

KEPT_BYTES, KEPT_BLOCKS = 1 << 25, 3
_free: list[Array] = []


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
