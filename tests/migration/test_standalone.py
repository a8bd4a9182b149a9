"""Programs with no Python at run time, built by make and by meson."""

import os
import shutil
import subprocess

import pytest

from fortlane.build.toolchain import meson, ninja, run
from fortlane.cli.main import main

N = 100_000
MESON = """project('main', 'fortran')
executable('main', 'main.f90', dependencies: subproject('generated').get_variable('kernels_dep'))
"""


@pytest.fixture(scope="module")
def folder(manifest, tmp_path_factory):
    made = tmp_path_factory.mktemp("standalone")
    for name in ("main.f90", "main.c", "main_threads.c", "Makefile"):
        shutil.copy(manifest.with_name(name), made)
    assert main(["generate", str(manifest), "--out", str(made / "generated")]) == 0
    done = run("make", "-j2", cwd=made)
    assert done.returncode == 0, done.stdout
    return made


def printed(program, **environment):
    done = subprocess.run([program], capture_output=True, text=True, env=environment, check=True)
    return list(map(float, done.stdout.split()))


def expected(driven):
    return [N * (N + 1) / 2, driven, N + 0.5, 1 - (N + 0.5) / 2, N / 2, 65, 4, 24, 8]


def test_a_plain_main_program_runs_migrated_loops_and_drivers(folder):
    assert printed(folder / "main", FORTLANE_BACKEND="threads") == expected(1)
    assert printed(folder / "main", FORTLANE_BACKEND="original") == expected(0)
    assert "python" not in run("ldd", folder / "main").stdout.lower()
    done = run(folder / "main", FORTLANE_BACKEND="lane")
    assert done.returncode == 2 and 'backend="lane" is unknown' in done.stdout


def test_a_c_program_uses_the_header(folder):
    assert printed(folder / "main_c") == [4, 4, 0.75, 9, 2]


def test_every_thread_has_the_settings(folder):
    assert printed(folder / "main_threads", FORTLANE_BACKEND="threads") == [4, 1, 4, 1, 4, 2]


@pytest.mark.slow
def test_the_project_is_a_meson_subproject(folder):
    shutil.copytree(folder / "generated", folder / "subprojects/generated", ignore=shutil.ignore_patterns("objects"))
    (folder / "meson.build").write_text(MESON)
    for command in ([*meson(), "setup", "build"], [ninja(), "-C", "build", "main"]):
        done = run(*command, cwd=folder)
        assert done.returncode == 0, done.stdout
    assert printed(folder / "build/main", FORTLANE_BACKEND="lanes", PATH=os.defpath) == expected(1)
