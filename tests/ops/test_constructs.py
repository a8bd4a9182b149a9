"""Each construct of the table in docs/fortran.md runs in a driver, with the original's bits."""

import re
from pathlib import Path

import pytest

import fortlane
from helpers import assert_same_as_original, particles

SOURCES = {path.name: path.read_text() for path in (Path(__file__).parent / "sources").glob("*")}
ROUTINES = re.findall(r"subroutine (\w+)\(n, x, y, id\)", "".join(SOURCES.values()).lower())
NESTS = {"row_sums": "(j, i)", "column_sums": "(j, i)"}


@pytest.fixture(scope="module")
def k(project):
    entries = [f"LOOP_OP({name}, {name}, over={NESTS.get(name, 'j')})" for name in ROUTINES]
    manifest = ['SOURCES("*.f90", "*.f")', "ROUTINE(prepare, prepare)", "ROUTINE(snapshot, snapshot)", *entries]
    return fortlane.load(project("\n".join(manifest), SOURCES))


@pytest.mark.parametrize("name", ROUTINES)
def test_construct_matches_the_original(k, name):
    def run(driver, n):
        k.prepare()
        arrays = particles(n)
        driver(n, *arrays)
        return arrays, k.snapshot()

    assert_same_as_original(k, name, run)
