"""Deposition by atomics and by a copy for each block."""

import numpy as np
import pytest

import fortlane
from device.support import original
from helpers import assert_same_bytes


def spread(driver, n, m):
    rng = np.random.default_rng(m)
    cell, w = rng.integers(1, m + 1, n).astype(np.int32), rng.integers(-9, 9, n).astype(float)
    targets = np.full(m, 0.5), np.ones(m, np.complex64), np.ones(m, np.int32), np.full(m, -3.0)
    driver(n, m, cell, w, *targets)
    return targets


@pytest.mark.parametrize(
    ("scatter", "m", "kernels"),
    [(None, 11, {"run"}), ("atomic", 900, {"run"}), ("group", 11, {"shared", "sum"}), ("group", 900, {"run", "sum"})],
)
def test_every_strategy_gives_the_original_sums(k, counts, scatter, m, kernels):
    assert_same_bytes(spread(k.spread_out.using(scatter=scatter), 3001, m), spread(original(k.spread_out), 3001, m))
    assert {"run", "shared", "sum"} & counts.keys() == kernels


def test_a_pinned_scatter_keeps_its_strategy(k, counts):
    k.pinned.using(scatter="atomic")(100, 20, np.arange(100, dtype=np.int32) % 20 + 1, rho := np.ones(20))
    assert rho.tolist() == [11] * 20 and counts["shared"] == 1


def test_phases_are_checked_and_the_sums_are_atomic(k, counts):
    driver = k.spread_out.using(scatter="coloured", phases=[[(0, 2000)], [(2000, 3001)]])
    assert_same_bytes(spread(driver, 3001, 11), spread(original(k.spread_out), 3001, 11))
    assert {"run", "shared", "sum"} & counts.keys() == {"run"}
    with pytest.raises(ValueError, match="the loop has 3,000"):
        spread(driver, 3000, 11)


def test_ordered_sums_are_for_the_cpu(k):
    with pytest.raises(fortlane.BackendError, match="CPU only"):
        k.spread_out.using(scatter="ordered")
