import multiprocessing
from pathlib import Path

import pytest

import fortlane

MANIFEST = Path(__file__).parent / "sources/kernels.h"


@pytest.fixture
def k():
    """A load of its own, whose state is no longer the initial one."""
    kernels = fortlane.load(MANIFEST)
    kernels.set_up(3.0)
    kernels.modules.model.gain = 10
    return kernels


@pytest.fixture(scope="module", params=["fork", "spawn"])
def pool(request):
    """One worker, which is older than all that the tests set up."""
    fortlane.load(MANIFEST)
    with multiprocessing.get_context(request.param).Pool(1) as workers:
        yield lambda function, *arguments: workers.apply_async(function, arguments).get(60)
