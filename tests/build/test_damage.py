"""Damaged build products, and bundles that meet another fortlane or another Python."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fortlane
from fortlane.build.workspaces import workspace_of
from fortlane.cli.main import main
from fortlane.resources import FORTRAN, INCLUDE, PACKAGE

# Each module uses all those before it, so the graph has 2**34 paths.
USES = [f"use layer{n}\n" for n in range(36)]
LAYERS = {f"layer{n}.f90": f"module layer{n}\n{''.join(USES[:n])}integer :: d{n} = {n}\nend\n" for n in range(36)}
TOP = "integer function top()\nuse layer35\ntop = d35 + d0\nend\n"


@pytest.fixture(scope="module")
def manifest(project):
    return project('SOURCES("a.f90") ROUTINE(one, one)', {"a.f90": "integer function one()\none = 1\nend\n"})


@pytest.fixture(scope="module")
def bundle(manifest, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    assert main(["build", str(manifest), "--out", str(folder), "--binding", "cffi"]) == 0
    return folder


def test_meson_configures_many_modules_that_use_each_other(project, tmp_path):
    manifest = project('SOURCES("*.f90") ROUTINE(top, top)', {**LAYERS, "top.f90": TOP})
    assert main(["generate", str(manifest), "--out", str(tmp_path)]) == 0
    setup = [sys.executable, "-m", "mesonbuild.mesonmain", "setup", "build"]
    subprocess.run(setup, cwd=tmp_path, timeout=100, check=True, capture_output=True)
    rule = next(line for line in (tmp_path / "build/build.ninja").read_text().splitlines() if "layer35.mod:" in line)
    assert all(f" layer{n}.mod" in rule for n in range(35))


def test_damaged_products_in_the_cache_are_built_again(manifest, python):
    load = "import sys, fortlane; k = fortlane.load(sys.argv[1]); print(k.one(), k._library.path.parent)"
    cached = Path(python(load, manifest).split(maxsplit=1)[1].strip())
    (build,) = workspace_of(cached).glob("build-*")
    for path in [*cached.glob("*.so"), *build.glob("*.o"), *build.glob("*.so")]:
        os.truncate(path, 0)
    assert python(load, manifest).startswith("1 ")
    record = cached / "cffi.json"
    for damaged in ("", "[]", record.read_text().replace('\\"one\\"', '\\"two\\"')):
        record.write_text(damaged)
        assert python(load, manifest).startswith("1 ")


@pytest.mark.parametrize("pattern", ["bundle.json", "cffi-*.so"])
def test_a_bundle_with_one_wrong_byte_is_refused(bundle, tmp_path, pattern):
    (path,) = shutil.copytree(bundle, tmp_path / "copy").glob(pattern)
    content = bytearray(path.read_bytes())
    content[content.rindex(b"one")] ^= 1
    path.write_bytes(content)
    with pytest.raises(fortlane.BuildError, match="damaged"):
        fortlane.load(path.parent)


@pytest.mark.parametrize(
    "changed",
    ["", "bridge/fortlane/abi/layouts.py", "bridge/fortlane/VERSION", "fortran/containers/sorting.f90"],
)
def test_a_bundle_loads_only_in_the_fortlane_that_built_it(bundle, tmp_path, python, changed):
    for source, name in ((PACKAGE, "bridge/fortlane"), (FORTRAN, "fortran"), (INCLUDE, "include")):
        shutil.copytree(source, tmp_path / name)
    if changed:
        (tmp_path / changed).write_text((tmp_path / changed).read_text() + "\n")
    script = """
        import sys, fortlane
        try:
            print(fortlane.load(sys.argv[1]).one())
        except fortlane.BuildError as error:
            print(error.cause)
    """
    printed = python(script, bundle, PYTHONPATH=str(tmp_path / "bridge"))
    assert printed.startswith("another version" if changed else "1")


def test_free_threaded_python_is_refused(bundle, manifest, monkeypatch):
    monkeypatch.setattr(sys, "abiflags", "t")
    for path in (bundle, manifest):
        with pytest.raises(fortlane.BuildError, match="free-threaded"):
            fortlane.load(path)
