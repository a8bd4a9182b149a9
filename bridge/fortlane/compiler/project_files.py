"""The files of a project: copies of the user's, and those that were generated for ops and bindings."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from fortlane.build.flags import WATCHED, Group
from fortlane.build.project import File
from fortlane.compiler.bindings.binder import Binder, label
from fortlane.compiler.bindings.maps.plan import holds_wrappers
from fortlane.compiler.bindings.shim_modules import ShimModule, identifier
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.read.c_sources import CSource
from fortlane.compiler.frontend.read.manifest import Manifest
from fortlane.compiler.frontend.read.source import Source
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ops import Op
from fortlane.digests import file_digest
from fortlane.resources import FORTRAN


def untouched_files(program: Program, manifest: Manifest) -> list[File]:
    sources = (source for source in program.sources if not holds_wrappers(source))
    return [_copy(source, program, manifest, Copies(), "user") for source in sources]


def user_files(program: Program, manifest: Manifest, copies: Copies, ops: Sequence[Op]) -> list[File]:
    """Return a copy of each Fortran source, with the patches in `copies` and the flags that `ops` need of it."""
    groups: dict[Source, Group] = {source: "original" for op in ops for source in op.sources}
    groups |= {source: "reference" for op in ops for source in op.needs_strict_flags}
    return [_copy(source, program, manifest, copies, groups.get(source, "user")) for source in program.sources]


def _copy(source: Source, program: Program, manifest: Manifest, copies: Copies, group: Group) -> File:
    name = identifier("user/copy", *label(source, manifest)) + (".f" if source.fixed else ".f90")
    modules, submodules = (tuple(u.name for u in source.units if u.kind == kind) for kind in ("module", "submodule"))
    # The digests make the copy change, and so compile again, when such a module does.
    digests = "".join(f"! {file_digest(path)}\n" for path in prebuilt_modules(source, program))
    uses = frozenset(copies.modules_used(source)).union(*(unit.used for unit in source.units))
    return File(name, copies.render(source) + digests.encode(), group, modules, uses, submodules, _own(source, program))


def _own(source: Source | None, program: Program) -> tuple[str, ...] | None:
    return source.dialect.flags if source and source.dialect.flags != program.dialect.flags else None


def c_file(source: CSource, manifest: Manifest) -> File:
    suffix = ".ii" if source.listed.language == "cpp" else ".i"
    name = identifier("user/copy", *label(source.listed, manifest)) + suffix
    return File(name, source.content, "c", flags=source.flags)


def generated_files(ops: Sequence[Op], binder: Binder) -> list[File]:
    files = []
    for op in ops:
        kind: Group = "complex" if op.has_complex else "kernel"
        files += [File.generated(f"ops/{name}", text, kind) for name, text in op.files.items()]
    shims: dict[Group, dict[str, ShimModule]] = {"call": binder.calls, "probe": binder.probes}
    for group, modules in shims.items():
        for module in (module for module in modules.values() if module.procedures):
            flags = _own(module.source, binder.program)
            files.append(File.generated(f"shims/{module.name}.f90", module.render(), group, flags))
    if binder.layouts:
        files.append(File.generated("shims/fl_conversions.f90", binder.conversions.render(), "conversion"))
        for shipped in sorted((FORTRAN / "containers").glob("*.f90")):
            files.append(File.generated(f"runtime/{shipped.name}", shipped.read_text("utf-8"), "support"))
    return files


def prebuilt_modules(source: Source, program: Program) -> list[Path]:
    """Return the places where the compiler may find the modules that a source uses and that have no source here."""
    names = sorted({name for unit in source.units for name in unit.used} - program.modules.keys())
    return [folder / f"{name}.mod" for name in names for folder in source.dialect.include_folders]


def watched_names(program: Program, c_sources: Sequence[CSource]) -> frozenset[str]:
    """Return those of WATCHED that some statement spells out. A name in `bind(C)` is a string, so strings count."""
    texts = [statement.text for source in program.sources for statement in source.statements]
    text = "\n".join([*texts, *(source.own_text for source in c_sources)]).lower().replace(" ", "")
    return frozenset(name for name in WATCHED if name in text)
