"""One library of modern Fortran, which all the tests of this folder share."""

from pathlib import Path

import pytest

import fortlane


@pytest.fixture(scope="session")
def manifest():
    return Path(__file__).with_name("sources") / "kernels.h"


@pytest.fixture
def k(manifest, binding):
    return fortlane.load(manifest, binding=binding)
