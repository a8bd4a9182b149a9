"""Run meson and ninja in a folder that is kept, so that the next build does only what has changed."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from fortlane.abi.names import extension_name
from fortlane.build.diagnostics import compiler_error, undefined_reference
from fortlane.build.project import Project
from fortlane.build.toolchain import meson, ninja, run
from fortlane.digests import SEAL, is_sealed, seal
from fortlane.errors import BuildError

SOURCES = "sources"


def compile_project(project: Project, folder: Path, binding: str) -> Path:
    """Build the extension for `binding` in `folder`, whose lock the caller holds, and return the products' folder."""
    sources, target = folder / SOURCES, f"{extension_name(binding)}.so"
    build = _build_folder(folder, project.write(sources))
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
        done = run(ninja(), *(f"{file.target}.o" for file in project.files), cwd=build) if project.lanes else None
    finally:
        wait_for_lanes()
    if project.lanes:
        seal(sources / "lanes")
    done = done if done and done.returncode else run(ninja(), target, cwd=build)
    error = undefined_reference(done.stdout) or (compiler_error(done.stdout, str(sources)) if done.returncode else None)
    if error:
        (build / target).unlink(missing_ok=True)
    if done.returncode in (0, 1):
        seal(build)
    if error:
        raise error
    return build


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
