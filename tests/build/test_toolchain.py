"""The compiler that FC names."""

import shlex

import pytest

import fortlane
from fortlane.build.toolchain import Toolchain


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(body)
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize(
    ("version", "message"),
    [
        ("Debian flang version 22.1.0", "not gfortran.*flang version 22"),
        ("ifx (IFX) 2025.0.4 20241205", "not gfortran.*ifx"),
        ("gcc (Debian 12.2.0-14) 12.2.0", "not gfortran.*it is `gcc "),
        ("", "not gfortran"),
        ("GNU Fortran (GCC) 4.8.5 20150623 (Red Hat 4.8.5-44)", "too old.*4.8.5.*12 or later"),
        ("GNU Fortran (Ubuntu 11.4.0-1ubuntu1~22.04) 11.4.0", "too old.*11.4.0.*12 or later"),
    ],
)
def test_another_compiler_is_named_and_refused(project, monkeypatch, tmp_path, version, message):
    monkeypatch.setenv("FC", script(tmp_path / "fc", f"#!/bin/sh\necho '{version}'\n"))
    with pytest.raises(fortlane.BuildError, match=f"(?s){message}.*FC"):
        fortlane.load(project('SOURCES("a.f90")', {"a.f90": "subroutine s\nend\n"}))


@pytest.mark.parametrize("name", ["/no such/gfortran", "/o'brien/gfortran", "absent-fc"])
def test_a_missing_compiler_is_named_in_full(monkeypatch, name):
    monkeypatch.setenv("FC", name)
    with pytest.raises(fortlane.BuildError, match="not found") as caught:
        Toolchain.find()
    assert name in str(caught.value)


def test_a_file_that_is_no_program_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("FC", script(tmp_path / "fc", "text"))
    with pytest.raises(fortlane.BuildError, match="cannot be run"):
        Toolchain.find()


def test_a_path_with_spaces_serves_with_or_without_quotes(project, monkeypatch, tmp_path):
    real = shlex.join(Toolchain.find().compiler)
    path = script(tmp_path / "my tools/gfortran", f'#!/bin/sh\nexec {real} "$@"\n')
    monkeypatch.setenv("FC", f"'{path}' -pipe")
    assert Toolchain.find().compiler == (path, "-pipe")
    monkeypatch.setenv("FC", path)
    assert fortlane.load(project('SOURCES("a.f90") ROUTINE(n, n)', {"a.f90": "function n()\nn = 7\nend\n"})).n() == 7
