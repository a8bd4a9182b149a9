"""Run meson and ninja in a folder that is kept, so that the next build does only what has changed."""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from fortlane.abi.names import extension_name
from fortlane.build.ahead.head_start import HeadStart
from fortlane.build.diagnostics import ShimsRejected, compiler_error, undefined_reference
from fortlane.build.project import Project
from fortlane.build.toolchain import meson, ninja, run
from fortlane.digests import SEAL, file_digest, is_sealed, seal
from fortlane.errors import BuildError
from fortlane.progress import stage

SOURCES = "sources"
LINKED = "linked"  # among the sources, the digest of the extension that was last made from them
POLL_SECONDS = 0.25
_FINISHED = re.compile(r"^\[(\d+)/(\d+)\] \w+ (\S+)", re.MULTILINE)


def compile_project(project: Project, folder: Path, binding: str, ahead: HeadStart) -> Path:
    """Build the extension for `binding` in `folder`, whose lock the caller holds, and return the products' folder."""
    sources, target = folder / SOURCES, f"{extension_name(binding)}.so"
    origins = {f"{file.target}.o": file.origin or file.path for file in project.files}
    stage("setting up the build")
    (sources / LINKED).unlink(missing_ok=True)
    build = _build_folder(folder, project.write(sources, takes_offers=True))
    if not is_sealed(sources / "lanes"):
        shutil.rmtree(sources / "lanes", ignore_errors=True)
    wait_for_lanes = project.start_lanes(sources)
    try:
        if not (build / "build.ninja").is_file():
            setup = run(*meson(), "setup", build.name, sources.name, cwd=folder)
            if "Clock skew detected" in setup.stdout:
                cause = f"the time stamps in {folder} are ahead of this machine's clock, so meson cannot build there."
                raise BuildError(cause, remedy="Set TMPDIR to a folder on a local disk.")
            if setup.returncode:
                raise compiler_error(setup.stdout, str(sources))
        ahead.offer(project)
        done = _run_ninja(list(origins), origins, build, ahead.folder) if project.lanes else None
        stage("compiling the vector code")
    finally:
        wait_for_lanes()
    if project.lanes:
        seal(sources / "lanes")
    done = done if done and done.returncode else _run_ninja([target], origins, build, ahead.folder)
    if done.returncode and isinstance(compiler_error(done.stdout, str(sources)), ShimsRejected):
        # Each round of rejected shims repeats the analysis, so this one finds them all.
        done = _run_ninja(["-k0", *origins], origins, build, ahead.folder)
    error = undefined_reference(done.stdout) or (compiler_error(done.stdout, str(sources)) if done.returncode else None)
    if error:
        (build / target).unlink(missing_ok=True)
    if done.returncode in (0, 1):
        seal(build)
    if error:
        raise error
    ahead.keep(project, build)
    (sources / LINKED).write_text(str(file_digest(build / target)))
    seal(sources)
    return build


def link_binding(other: Path, folder: Path, binding: str, ahead: HeadStart) -> Path | None:
    """Link the objects of the extension `other` for `binding`, and return the products' folder.

    Return None unless `other` is the last thing that was built in `folder`, and that build is still whole.
    """
    sources = folder / SOURCES
    if not ((sources / LINKED).is_file() and is_sealed(sources)):
        return None
    build = next(filter(is_sealed, folder.glob("build-*")), None)
    if not build or (sources / LINKED).read_text() != file_digest(other):
        return None
    (build / SEAL).unlink()
    if _run_ninja([f"{extension_name(binding)}.so"], {}, build, ahead.folder).returncode:
        return None
    seal(build)
    return build


def _run_ninja(
    words: Sequence[str], origins: Mapping[str, str], build: Path, ahead: Path
) -> subprocess.CompletedProcess[str]:
    """Run ninja in `build`, and report the file that has been compiling for longest. `origins` names them by object."""
    environment = os.environ | {
        "LC_ALL": "C",
        "PYTHONUTF8": "1",
        "NINJA": ninja(),
        "NINJA_STATUS": "[%f/%t] ",
        "FORTLANE_AHEAD": str(ahead),
    }
    (started := ahead / "started").write_text("")
    with open(log := ahead / "log", "wb") as output:
        process = subprocess.Popen(
            [ninja(), *words], cwd=build, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_SECONDS)
            finished = _FINISHED.findall(log.read_text(errors="replace"))
            over, count = {name for *_, name in finished}, " ({} of {})".format(*finished[-1]) if finished else ""
            running = [origins.get(name, "the run time") for name in started.read_text().split() if name not in over]
            is_last = finished and int(finished[-1][0]) + 1 >= int(finished[-1][1])
            stage(f"compiling {running[0]}{count}" if running else "linking" if is_last else f"compiling{count}")
    finally:
        process.send_signal(signal.SIGINT)  # which does nothing once it has ended
        process.wait()
    return subprocess.CompletedProcess(words, process.returncode, log.read_text(errors="replace"))


def _build_folder(folder: Path, modules: set[str]) -> Path:
    """Return the last build's folder, or a new one if that build was killed, is damaged, or has a module that has gone.

    ninja goes by time stamps alone, and the compilers of a killed build may still be writing.
    """
    for build in folder.glob("build-*"):
        if is_sealed(build) and {path.stem for path in build.glob("*.mod")} <= modules:
            (build / SEAL).unlink()
            return build
        shutil.rmtree(build, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix="build-", dir=folder))
