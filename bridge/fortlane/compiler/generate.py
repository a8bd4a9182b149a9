"""The whole of generation, from a manifest to a meson project."""

from __future__ import annotations

import gc
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from fortlane.abi.description import Description
from fortlane.build.ahead.head_start import Draft
from fortlane.build.ahead.watch import syntax_watch
from fortlane.build.cache import Variant
from fortlane.build.flags import Flags, library_files
from fortlane.build.inputs import Inputs, matches
from fortlane.build.processors import machine_for
from fortlane.build.project import Project, in_build_order
from fortlane.build.syntax import check_syntax
from fortlane.build.toolchain import Toolchain
from fortlane.compiler.bindings.binder import Binder
from fortlane.compiler.bindings.data.particles import lay_out
from fortlane.compiler.bindings.hooks import find_hooks
from fortlane.compiler.bindings.maps.plan import Maps
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.frontend.read.manifest import Entry, Manifest, read_manifest
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.standard_modules import STANDARD_MODULES
from fortlane.compiler.ir import Body
from fortlane.compiler.lanes.target import Target
from fortlane.compiler.llvm.maths.routines import maths_module
from fortlane.compiler.ops import Op, plan_ops
from fortlane.compiler.ops.container_ops import Layout
from fortlane.compiler.ops.obstacles import refusals
from fortlane.compiler.pipeline import Pipeline
from fortlane.compiler.project_files import (
    c_file,
    draft_files,
    generated_files,
    prebuilt_modules,
    untouched_files,
    user_files,
    watched_names,
)
from fortlane.compiler.reading import Reader, main_flags
from fortlane.digests import file_digest
from fortlane.errors import Error, ManifestError, UnsafeKernelError
from fortlane.progress import stage

RECURSION_LIMIT = 20_000  # a long sum is a deep tree
PIPELINE = threading.Lock()  # the recursion limit belongs to the whole process


@dataclass(frozen=True)
class Generated:
    """A meson project, with all that was found out in making it."""

    project: Project
    description: Description
    manifest: Manifest
    ops: Sequence[Op]
    inputs: Inputs
    binder: Binder
    program: Program
    maps: Maps


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Raise the recursion limit, and pause the garbage collector: the passes make many small nodes and few cycles."""
    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    gc.disable()
    sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if collecting:
            gc.enable()


def generate(
    path: Path,
    variant: Variant,
    toolchain: Toolchain,
    rejected: Mapping[str, str] | None = None,
    observe: Callable[[str, Body], None] | None = None,
    refused: dict[Entry, Error] | None = None,
    on_draft: Callable[[Draft], None] | None = None,
) -> Generated:
    """Return the project that builds a manifest. `observe` sees the IR after each pass.

    `rejected` holds the shims to leave out, each with the compiler's complaint. If `refused` is given, the ops that
    are refused go there, and the project leaves them out. `on_draft` gets the files as they are before the analysis.
    """
    started, folder = time.time_ns(), path.parent
    manifest = read_manifest(path, toolchain.compiler)
    patterns = {pattern: list(map(str, matches(folder, pattern))) for pattern in manifest.patterns}
    reader = Reader(manifest, toolchain)
    lanes, copies = variant.lanes, Copies()
    is_fast, architecture = variant.math == "fast", toolchain.architecture
    flags = Flags(
        reader.dialect.flags, toolchain.file("finclude"), is_fast, bool(variant.debug), variant.march, architecture
    )
    pipeline = _pipeline(variant, flags, reader.dialect, observe)
    with PIPELINE, deep_recursion(), ExitStack() as watched:
        program = reader.program()
        c_sources = reader.c_sources(flags)
        c_files = [c_file(source, manifest) for source in c_sources]
        of_files = dict.fromkeys(flag for dialect in program.dialects for flag in dialect.flags)
        flags = replace(flags, of_files=tuple(of_files), of_main=main_flags(program))
        flags = replace(flags, mentioned=watched_names(program, c_sources), has_c=bool(c_sources))
        try:
            layouts = lay_out(manifest.particles, program, lanes)
            files, altered, extended = draft_files(program, manifest)
            draft = Project(toolchain, flags, [*files, *c_files], (), (), {}, pipeline.target.machine)
            if any(entry.is_op for entry in manifest.entries):  # nothing else takes long
                watched.enter_context(syntax_watch(draft))
            if on_draft:
                on_draft(Draft(draft, altered, extended))
            program.hooks, program.listed = find_hooks(manifest.entries, program), manifest.entries
            maps = Maps(manifest.entries, program, rejected or {})
            try:
                ops = plan_ops(maps.to_plan(manifest.entries), program, layouts, copies, pipeline)
            except (UnsafeKernelError, ManifestError):
                if not (found := _refusals(maps.to_plan(manifest.entries), program, layouts, pipeline)):
                    raise
                if found := maps.settle(found):
                    report = Error.of_all(list(found.values()))
                    if refused is None:
                        raise report from None
                    if report.suspects_source:
                        check_syntax(untouched_files(program, manifest), flags, toolchain)
                    refused |= found
                manifest = replace(manifest, entries=tuple(entry for entry in manifest.entries if entry not in found))
                ops = plan_ops(maps.to_plan(manifest.entries), program, layouts, copies := Copies(), pipeline)
            stage("writing the bindings")
            binder = Binder(manifest, program, copies, rejected or {})
            description = binder.describe(layouts, ops, maps)
            description.fast = flags.fast
        except Exception as error:
            # The passes take the sources for valid Fortran, and a slip in them may surface in any way.
            if not isinstance(error, Error) or error.suspects_source:
                check_syntax(untouched_files(program, manifest), flags, toolchain)
            raise
        files = [*user_files(program, manifest, copies, ops), *c_files, *generated_files(ops, binder)]
    flags = replace(flags, regroups=any(op.regroups for op in ops))
    linked = reader.libraries
    archives = library_files(linked)
    read = [
        *manifest.files,
        *archives,
        *(file for source in program.sources for file in (*source.dependencies, *prebuilt_modules(source, program))),
        *(file for source in c_sources for file in source.dependencies),
    ]
    machine, code = pipeline.target.machine, {f"lanes/{name}": text for op in ops for name, text in op.lanes.items()}
    if maths := {routine for op in ops for routine in op.maths}:
        vector_library = toolchain.vector_functions() if flags.fast else None
        code["lanes/maths.ll"] = str(maths_module(maths, machine, vector_library))
    digests = [str(file_digest(archive)) for archive in archives]
    project = Project(toolchain, flags, files, [*linked, "-lm"], digests, code, machine)
    return Generated(
        project,
        description,
        manifest,
        ops,
        Inputs.observe(dict.fromkeys(read), patterns, started),
        binder,
        program,
        maps,
    )


def _refusals(
    entries: Sequence[Entry], program: Program, layouts: Mapping[str, Layout], pipeline: Pipeline
) -> dict[Entry, Error]:
    trial = Pipeline(replace(pipeline.target, without_lanes="only its safety matters"), pipeline.skipped)
    return refusals(entries, program, lambda entry: plan_ops([entry], program, layouts, Copies(), trial))


def _pipeline(
    variant: Variant, flags: Flags, dialect: Dialect, observe: Callable[[str, Body], None] | None
) -> Pipeline:
    checks = [flag for flag in flags.of("kernel") if flag.startswith(("-fcheck", "-fsanitize"))]
    target = Target(
        variant.lanes,
        machine_for(variant.march, flags.architecture),
        flags.fast,
        sign_zero=dialect.enabled("sign-zero", True),
        is_packed=dialect.enabled("pack-derived", False),
        without_lanes=f"only Fortran has the checks of {checks[0]}" if checks else "",
    )
    return Pipeline.controlled(target, variant.passes, observe)


def check_needs(generated: Generated, toolchain: Toolchain) -> None:
    """Raise what a build would, for modules that use each other and for a missing module or include file."""
    program = generated.program
    files = in_build_order(untouched_files(program, generated.manifest))
    foreign = {name for file in files for name in file.uses} - {*program.modules, *STANDARD_MODULES}
    unread = any(source.has_unread_include for source in program.sources)
    if unread or not all(map(program.prebuilt, foreign)):
        check_syntax(files, generated.project.flags, toolchain)
