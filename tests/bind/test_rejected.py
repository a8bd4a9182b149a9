"""A shim that the compiler cannot build."""

import pytest

import fortlane
from fortlane.compiler.bindings.shim import Shim

SOURCE = "".join(f"integer function {name}()\n  {name} = 1\nend\n" for name in ("good", "bad"))


def test_it_blocks_only_its_own_entry(project, monkeypatch):
    finish = Shim.finish

    def spoilt(shim, symbol, comment, *sections):
        finish(shim, symbol, comment, *sections, ["not Fortran"] * comment.startswith("bad"))

    monkeypatch.setattr(Shim, "finish", spoilt)
    k = fortlane.load(project('SOURCES("a.f90") ROUTINE(bad, bad) ROUTINE(good, good)', {"a.f90": SOURCE}))
    assert k.good() == 1
    with pytest.raises(fortlane.UnsupportedError, match=r"a.f90:4: bad\(\).*compiler rejects"):
        k.bad()


def test_it_blocks_only_its_own_variable(project, monkeypatch):
    describe = Shim.describe

    def spoilt(shim, variable, *rest):
        return [*describe(shim, variable, *rest), *["not Fortran"] * (variable.name == "bad")]

    monkeypatch.setattr(Shim, "describe", spoilt)
    source = "module m\n  integer :: before = 1, bad = 2, after = 3\nend module\n"
    m = fortlane.load(project('SOURCES("a.f90")', {"a.f90": source})).modules.m
    assert (m.before, m.after) == (1, 3)
    with pytest.raises(fortlane.UnsupportedError, match=r"`bad`.*compiler rejects"):
        _ = m.bad
