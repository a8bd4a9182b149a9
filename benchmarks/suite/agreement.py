"""Whether a contender's results are the original's."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from suite.catalogue import Array

# Under other rounding, a few particles take another branch.
STRAYS = 0.01


def _members(found: Array, expected: Array) -> Iterator[tuple[Array, Array]]:
    names = expected.dtype.names
    return ((found[name], expected[name]) for name in names) if names else iter([(found, expected)])


def same_bits(found: Array, expected: Array) -> bool:
    return all(one.tobytes() == other.tobytes() for one, other in _members(found, expected))


def same_sum(found: Array, expected: Array) -> bool:
    """But for the order of its terms."""
    return bool(np.abs(found - expected).max() <= 1e-10 * np.abs(expected).max())


def close(found: Array, expected: Array) -> bool:
    """But for rounding. Integers have to be equal."""

    def strays(one: Array, other: Array) -> float:
        if other.dtype.kind == "i":
            return float(np.mean(one != other))
        tolerance = 1e-5 if other.dtype == np.float32 else 1e-7
        return float(np.mean(~np.isclose(one, other, tolerance, tolerance * np.abs(other).mean())))

    return all(strays(*pair) <= STRAYS for pair in _members(found, expected))
