"""Run meson and ninja in a folder that is kept, so that the next build does only what has changed."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from fortlane.build.diagnostics import compiler_error, undefined_reference
from fortlane.build.project import Project
from fortlane.build.toolchain import meson, ninja, run
from fortlane.runtime.binding import module_name

FINISHED, SOURCES = "finished", "sources"


def compile_project(project: Project, folder: Path, binding: str) -> Path:
    """The extension that was built. The caller holds the folder's lock."""
    sources = folder / SOURCES
    build = _build_folder(folder, project.write(sources))
    if not (build / "build.ninja").is_file():
        done = run(*meson(), "setup", build.name, sources.name, cwd=folder)
        if done.returncode:
            raise compiler_error(done.stdout, str(sources))
    extension = build / f"{module_name(binding)}.so"
    done = run(ninja(), extension.name, cwd=build)
    error = undefined_reference(done.stdout) or (compiler_error(done.stdout, str(sources)) if done.returncode else None)
    if error:
        extension.unlink(missing_ok=True)
    if done.returncode in (0, 1):
        (build / FINISHED).touch()
    if error:
        raise error
    return extension


def _build_folder(folder: Path, modules: set[str]) -> Path:
    """A new one if the last build was killed, since its compilers may still be writing, or if a module has gone."""
    for build in folder.glob("build-*"):
        if (build / FINISHED).is_file() and {path.stem for path in build.glob("*.mod")} <= modules:
            (build / FINISHED).unlink()
            return build
        shutil.rmtree(build, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix="build-", dir=folder))
