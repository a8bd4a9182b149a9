import textwrap
from pathlib import Path

import pytest

from containers.support import load

PRELUDE = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
import numpy as np, pytest, fortlane
from mpi4py import MPI
from containers.support import assert_holds, ions, load, markers
k, comm = load(threads=1), MPI.COMM_WORLD
"""


@pytest.fixture(scope="session")
def k():
    return load()


@pytest.fixture(scope="session")
def on_ranks(k, mpi):
    """`mpi`, for a script that has `k` and `comm`."""
    return lambda ranks, script, *args, **options: mpi(ranks, PRELUDE + textwrap.dedent(script), *args, **options)
