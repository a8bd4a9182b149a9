"""Each construct of docs/reference/fortran.md runs in a driver, with the bits of a plain gfortran build."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest

import fortlane
from helpers import assert_same_as_original, build_plain, call_plain, particles

SOURCES = {path.name: path.read_text() for path in (Path(__file__).parent / "sources").glob("*")}
ROUTINES = re.findall(r"subroutine (\w+)\(n, x, y, id\)", "".join(SOURCES.values()).lower())
NESTS = {"row_sums": "(j, i)", "column_sums": "(j, i)"}
HIDDEN_EXPONENTS = {"powers"}  # docs/guide/bits.md: there the original may round otherwise than a plain build
SNAPSHOT = """subroutine copy_snapshot(values)
  use state
  real(8) :: values(2033)
  values = snapshot()
end"""


@pytest.fixture(scope="module")
def k(project):
    entries = [f"LOOP_OP({name}, {name}, over={NESTS.get(name, 'j')})" for name in ROUTINES]
    manifest = ['SOURCES("*.f90", "*.f")', "ROUTINE(prepare, prepare)", "ROUTINE(snapshot, snapshot)", *entries]
    return fortlane.load(project("\n".join(manifest), SOURCES))


@pytest.fixture(scope="module")
def plain(project):
    """Return a function that calls a subroutine of a plain build by its Fortran name."""
    folder = project("", {**SOURCES, "snapshot.f90": SNAPSHOT}).parent
    library = ctypes.CDLL(build_plain([*sorted(SOURCES), "snapshot.f90"], folder / "plain.so"))
    modules = re.findall(r"^module (\w+)", "".join(SOURCES.values()), re.MULTILINE)

    def call(name, *arguments):
        symbols = [f"{name}_", *(f"__{module}_MOD_{name}" for module in modules)]
        (symbol,) = (symbol for symbol in symbols if hasattr(library, symbol))
        call_plain(library[symbol], *arguments)

    return call


@pytest.mark.parametrize("name", ROUTINES)
def test_construct_matches_a_plain_build(k, plain, name):
    def run_plain(n):
        plain("prepare")
        plain(name, n, *(arrays := particles(n)))
        plain("copy_snapshot", snapshot := np.zeros(2033))
        return arrays, snapshot

    def run(driver, n):
        k.prepare()
        arrays = particles(n)
        driver(n, *arrays)
        return arrays, k.snapshot()

    assert_same_as_original(k, name, run, plain=None if name in HIDDEN_EXPONENTS else run_plain)
