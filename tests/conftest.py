"""Fixtures that all tests share."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import pytest

Project = Callable[[str, Mapping[str, str | bytes]], Path]


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    """A build cache of the session's own, which its parallel workers share."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "fortlane-cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORTLANE_CACHE", str(folder))
        patch.setenv("FORTLANE_PROGRESS", "0")  # what a test prints must not depend on how long it takes
        yield folder


@pytest.fixture(scope="session")
def project(tmp_path_factory: pytest.TempPathFactory) -> Project:
    """`project(manifest, {"a.f90": text})` writes the files to a new folder, and gives the manifest's path."""

    def write(manifest: str, files: Mapping[str, str | bytes]) -> Path:
        folder = tmp_path_factory.mktemp("project")
        for name, content in {"kernels.h": manifest, **files}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder / "kernels.h"

    return write


@pytest.fixture(scope="session", params=["cffi", "f2py"])
def binding(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture(scope="session")
def python() -> Callable[..., str]:
    """`python(script, *arguments, **environment)` runs in a process of its own, and gives what it printed."""

    def run(script: str, *arguments: object, **environment: str) -> str:
        command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=120, env=os.environ | environment, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def mpi(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., str]:
    """`mpi(ranks, script, *arguments, timeout=120, **environment)` runs under mpiexec, and gives what was printed.

    An exception on any rank ends all of them. Ranks spin while they wait, so load a manifest in the test first.
    """
    assert shutil.which("mpiexec"), "mpiexec is missing. `make test` installs MPICH."

    def run(ranks: int, script: str, *arguments: object, timeout: float = 120, **environment: str) -> str:
        path = tmp_path_factory.mktemp("mpi") / "script.py"
        path.write_text(textwrap.dedent(script))
        command = ["mpiexec", "-n", str(ranks), sys.executable, "-m", "mpi4py", str(path), *map(str, arguments)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, **streams, text=True, env=os.environ | environment) as launcher:
            try:
                printed, errors = launcher.communicate(timeout=timeout)
            except subprocess.TimeoutExpired:
                launcher.send_signal(signal.SIGTERM)  # which it passes on to the ranks, unlike a kill
                pytest.fail(f"{ranks} ranks still ran after {timeout} s:\n{''.join(launcher.communicate())}")
        assert launcher.returncode == 0, printed + errors
        return printed

    return run
