"""Stretches of memory."""

from __future__ import annotations

from collections.abc import Iterable

Span = tuple[int, int]  # an address, and a size in bytes


def overlaps(start: int, size: int, others: Iterable[Span]) -> bool:
    return any(first < start + size and start < first + count for first, count in others)
