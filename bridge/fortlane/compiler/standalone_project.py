"""The additions to the meson project that build a static library for a plain program, and the same rules for make."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from fortlane.build.project import File, response_file, write_if_changed
from fortlane.compiler.bindings.standalone.header import c_header
from fortlane.compiler.bindings.standalone.module import fortran_module
from fortlane.compiler.generate import Generated, deep_recursion
from fortlane.templating import render

GLUE = ("convert", "guard", "maths", "modes", "profile", "stacks", "standalone", "threads")
MAX_PREFIX = 14  # with a driver's name, within Fortran's 63 characters


def write_project(generated: Generated, folder: Path) -> str:
    """Write the project, and return the prefix of the names in its module and header: the manifest's own name."""
    prefix = re.sub(r"^(?![a-z])|^(?=fl(_|$))", "k", re.sub(r"[^a-z0-9]", "_", generated.manifest.path.stem.lower()))
    prefix = prefix[:MAX_PREFIX]
    with deep_recursion():
        module, header = (
            write(prefix, generated.description, generated.binder) for write in (fortran_module, c_header)
        )
    files = [*generated.project.files, File.generated(f"{prefix}_drivers.f90", module, "call")]
    project = replace(generated.project, files=files)
    files = project.ordered()
    providers = {name: file.target for file in files for name in (*file.modules, *file.submodules)}
    needs = {file.path: sorted({providers[n] for n in file.uses if n in providers} - {file.target}) for file in files}
    values = {"prefix": prefix, "glue": GLUE, "compiler": project.toolchain.compiler}
    project.write(folder, render("compiler/bindings/standalone/meson.build", **values))
    project.start_lanes(folder)()
    write_if_changed(folder / f"{prefix}_drivers.h", header.encode())
    write_if_changed(folder / "flags/program", response_file(["-fopenmp", "-pthread", *project.libraries]))
    write_if_changed(
        folder / "fortlane.mk",
        render(
            "compiler/bindings/standalone/fortlane.mk",
            files=files,
            needs=needs,
            lanes=project.lane_objects,
            **values,
        ).encode(),
    )
    return prefix
