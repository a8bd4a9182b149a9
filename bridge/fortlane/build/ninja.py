"""Run meson and ninja in a folder that is kept, so that the next build does only what has changed."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from fortlane.abi.names import extension_name
from fortlane.build.diagnostics import compiler_error, undefined_reference
from fortlane.build.project import Project, target_of
from fortlane.build.toolchain import meson, ninja, run
from fortlane.digests import SEAL, is_sealed, seal

SOURCES = "sources"


def compile_project(project: Project, folder: Path, binding: str | None) -> Path:
    """Build `project` in `folder`, whose lock the caller holds, and return the folder of the products.

    These are the extension for `binding`, or without one the ops alone.
    """
    sources = folder / SOURCES
    build = _build_folder(folder, project.write(sources))
    if not (build / "build.ninja").is_file():
        done = run(*meson(), "setup", build.name, sources.name, cwd=folder)
        if done.returncode:
            raise compiler_error(done.stdout, str(sources))
    for file in (member for member in project.files if member.is_kernel):
        report, inputs = _report(build, file.path), (sources / file.path, sources / "flags" / file.group)
        if report.exists() and report.stat().st_mtime_ns < max(path.stat().st_mtime_ns for path in inputs):
            report.unlink()  # the compiler would add to it
    targets = [f"{extension_name(binding)}.so"] if binding else [f"{f.target}.o" for f in project.files if f.is_kernel]
    done = run(ninja(), *targets, cwd=build)
    error = undefined_reference(done.stdout) or (compiler_error(done.stdout, str(sources)) if done.returncode else None)
    if error:
        (build / targets[0]).unlink(missing_ok=True)
    if done.returncode in (0, 1):
        seal(build)
    if error:
        raise error
    return build


def vectorised_lines(build: Path, path: str) -> Counter[tuple[str, int]]:
    """Return how many loops of the project's file `path` were vectorised at each source line, in the `build`."""
    report = _report(build, path)
    text = os.fsdecode(report.read_bytes()) if report.exists() else ""
    found = re.findall(r"^(.*):(\d+):\d+: optimized: loop vectorized", text, re.MULTILINE)
    return Counter((file, int(line)) for file, line in found)


def _report(build: Path, path: str) -> Path:
    return build / f"{target_of(path)}.vectorised"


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
