"""One library for all these tests."""

from pathlib import Path

import pytest

import fortlane

MANIFEST = Path(__file__).with_name("kernels.h")


@pytest.fixture(scope="session")
def k():
    return fortlane.load(MANIFEST, threads=3)


@pytest.fixture(params=["original", "threads", "lanes"])
def on(k, request):
    """`on("blend")` gives that driver on each back end."""
    return lambda name: getattr(k, name).using(backend=request.param)
