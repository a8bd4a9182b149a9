"""One small code in the middle of its migration, which all these tests share."""

from pathlib import Path

import numpy as np
import pytest

import fortlane


@pytest.fixture(scope="session")
def manifest():
    return Path(__file__).with_name("kernels.h")


@pytest.fixture
def k(manifest, binding):
    return fortlane.load(manifest, binding=binding, threads=3)


@pytest.fixture
def ions(k):
    """`ions(n)` is a structured array of random particles."""

    def make(n):
        rng, a = np.random.default_rng(n), np.zeros(n, k.ion.dtype)
        a["x"], a["w"], a["id"], a["alive"] = rng.normal(size=(n, 3)), rng.normal(size=n), np.arange(n), 1
        return a

    return make
