"""A cache that many machines share, on a mock of a file server, and `fortlane cache`."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

import fortlane
from fortlane.build.cache import CacheEntry, Variant
from fortlane.build.locks import locked
from fortlane.build.toolchain import Toolchain
from fortlane.build.workspaces import ENTRY, workspace, workspace_of, workspace_root
from fortlane.cli.main import main
from fortlane.loading import manifest_path
from fortlane.runtime.host import mounts

MANIFEST = 'SOURCES("a.f90") ROUTINE(f, f)'
SOURCE = "integer function f()\nf = {}\nend\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """`server(folder, seconds)` gives the environment in which that folder is on a server whose clock is ahead."""
    library = tmp_path_factory.mktemp("server") / "server.so"
    source = Path(__file__).with_name("file_server.c")
    subprocess.run([*Toolchain.find().compiler, "-shared", "-fPIC", "-w", source, "-o", library], check=True)
    return lambda folder, ahead: {"LD_PRELOAD": str(library), "SERVER_FOLDER": str(folder), "SERVER_AHEAD": str(ahead)}


@pytest.fixture
def local(tmp_path, monkeypatch):
    """An empty cache and an empty temporary folder."""
    monkeypatch.setenv("FORTLANE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


@pytest.fixture
def on_nfs(tmp_path, monkeypatch):
    """A folder that the table of mounts puts on NFS."""
    (folder := tmp_path / "my home").mkdir()
    point = str(folder).replace(" ", r"\040")
    (tmp_path / "mounts").write_text(f"1 0 8:1 / / rw - ext4 /dev/a rw\n2 1 0:9 / {point} rw shared:1 - nfs4 s:/h rw\n")
    monkeypatch.setattr(mounts, "TABLE", tmp_path / "mounts")
    return folder


@pytest.mark.slow
def test_loads_and_rebuilds_on_a_server_with_a_fast_clock_and_no_locks(project, python, server):
    manifest = project(MANIFEST, {"a.f90": SOURCE.format(1)})
    cache = manifest.parent / "cache"
    environment = {**server(manifest.parent, 100), "SERVER_NO_LOCKS": "1", "FORTLANE_CACHE": str(cache)}
    script = """
        import sys, fortlane
        print([fortlane.load(sys.argv[1]).f() for _ in range(3)], "fortlane.compiler" in sys.modules)
    """
    assert python(script, manifest, **environment) == "[1, 1, 1] True\n"
    assert len(list(cache.glob("*/.nfs*"))) == 2
    assert python(script, manifest, **environment) == "[1, 1, 1] False\n"
    (first,) = cache.glob("*/cffi-*.so")
    with first.open("rb") as running:
        for value in (2, 3, 1):
            manifest.with_name("a.f90").write_text(SOURCE.format(value))
            assert python(script, manifest, **environment) == f"{[value] * 3} True\n"
        assert os.path.samestat(os.fstat(running.fileno()), first.stat())
    assert len(list(cache.glob("*/cffi-*.so"))) == 3


@pytest.mark.parametrize("ahead", [-100, 0, 100])
def test_only_an_edit_during_a_build_counts_as_one_whatever_the_servers_clock(tmp_path, python, server, ahead):
    script = """
        import sys, time, pathlib
        before, during = (pathlib.Path(sys.argv[1], name) for name in "ab")
        before.touch()
        from fortlane.build.inputs import Inputs
        time.sleep(0.3)
        started = time.time_ns()
        time.sleep(0.05)
        during.touch()
        print([found == "changed" for found in Inputs.observe([before, during], {}, started).files.values()])
    """
    assert python(script, tmp_path, **server(tmp_path, ahead)) == "[False, True]\n"
    assert sorted(os.listdir(tmp_path)) == ["a", "b"]


def test_links_to_the_environment_compiler_sources_and_search_paths_change_no_key(project, tmp_path):
    manifest, compiler = project(MANIFEST, {}), Toolchain.find().compiler[0]
    for name, target in {"env": sys.prefix, "fc": compiler, "code": manifest.parent}.items():
        (tmp_path / name).symlink_to(target)
    script = """import sys; from fortlane.loading import *
print(CacheEntry(manifest_path(sys.argv[1]), Variant(), Toolchain.find()).folder)"""

    def key(prefix, compiler, folder):
        command = [Path(prefix, os.path.relpath(sys.executable, sys.prefix)), "-c", script, folder / manifest.name]
        return subprocess.check_output(command, env=os.environ | {"FC": str(compiler), "CPATH": str(folder)})

    assert key(sys.prefix, compiler, manifest.parent) == key(tmp_path / "env", tmp_path / "fc", tmp_path / "code")


def test_a_wrapper_is_another_compiler_under_each_of_its_names(tmp_path):
    (tmp_path / "wrapper").touch()
    for name in ("single", "double"):
        (tmp_path / name).symlink_to("wrapper")
    assert Toolchain((f"{tmp_path}/single",), "").identity != Toolchain((f"{tmp_path}/double",), "").identity


def test_workspaces_are_private_and_local(local, on_nfs, monkeypatch):
    root = workspace_root()
    assert (root.parent, root.stat().st_mode & 0o777) == (local, 0o700)
    root.chmod(0o777)
    with pytest.raises(fortlane.BuildError, match="not a private folder"):
        workspace_root()
    root.chmod(0o700)
    root.symlink_to(root.rename(local / "elsewhere"))
    with pytest.raises(fortlane.BuildError, match="not a private folder"):
        workspace_root()
    monkeypatch.setattr(tempfile, "tempdir", str(on_nfs))
    assert workspace_root().parent == Path("/tmp").resolve()


def test_a_bundle_on_a_server_keeps_what_other_machines_may_run(project, on_nfs):
    manifest = project(MANIFEST, {"a.f90": SOURCE.format(1)})
    command = ["build", str(manifest), "--out", str(on_nfs), "--binding", "cffi"]
    assert main(command) == 0
    before = {path: path.stat().st_ino for path in on_nfs.glob("*.so*")}
    manifest.with_name("a.f90").write_text(SOURCE.format(2))
    assert main(command) == 0
    assert len(before) > 1 and before == {path: path.stat().st_ino for path in before}
    assert fortlane.load(on_nfs).f() == 2

    # The library may have been built on another machine, which alone has the workspace.
    shutil.rmtree(workspace_of(CacheEntry(manifest_path(manifest), Variant(), Toolchain.find()).folder))
    assert main(command) == 0


def age(*paths):
    for path in paths:
        os.utime(path, (time.time() - 40 * 86400,) * 2, follow_symlinks=False)


def test_pruning_goes_by_last_use_and_spares_builds_and_strangers(project, local, capsys):
    manifest = project(MANIFEST, {"a.f90": SOURCE.format(1)})
    replaced = fortlane.load(manifest)._library.path
    manifest.with_name("a.f90").write_text(SOURCE.format(2))
    current = fortlane.load(manifest)._library.path
    entry, folder = current.parent, workspace_of(current.parent)
    (stranger := local / "cache/results").mkdir()
    age(stranger, folder / ENTRY, *entry.iterdir())
    assert main(["cache"]) == 0
    assert "MiB in 2 built libraries" in capsys.readouterr().out

    with locked(entry), locked(folder):
        assert main(["cache", "--prune"]) == 0
    assert replaced.exists() and folder.exists()
    assert fortlane.load(manifest).f() == 2
    assert main(["cache", "--prune", "50"]) == 0
    assert replaced.exists() and folder.exists()
    assert main(["cache", "--prune"]) == 0
    assert [path.exists() for path in (replaced, current, folder)] == [False, True, False]

    with workspace(entry):
        age(*entry.iterdir())
    assert main(["cache", "--prune"]) == 0
    assert (list(stranger.parent.iterdir()), folder.exists()) == ([stranger], False)
