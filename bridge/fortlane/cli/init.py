"""`fortlane init`: a first manifest for some sources."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from fortlane.abi.names import RESERVED
from fortlane.build.flags import anchored
from fortlane.build.inputs import matches
from fortlane.build.processors import machine_for
from fortlane.build.toolchain import Toolchain
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.read.dialect import FIXED_SUFFIXES, Dialect
from fortlane.compiler.frontend.read.manifest import DRIVER, Entry
from fortlane.compiler.frontend.read.source import Source, read_source
from fortlane.compiler.frontend.resolve.headers import read_header
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.standard_modules import STANDARD_MODULES
from fortlane.compiler.generate import deep_recursion
from fortlane.compiler.ir import Body, Do, Generic
from fortlane.compiler.ir.fold import integer, trips
from fortlane.compiler.ir.walk import bodies, references, statements, variables
from fortlane.compiler.lanes.target import Target
from fortlane.compiler.ops import plan_ops
from fortlane.compiler.pipeline import Pipeline
from fortlane.errors import Error, Location, ManifestError, UnsupportedError
from fortlane.progress import progress

SUFFIXES = {*FIXED_SUFFIXES, ".f90", ".f95", ".f03", ".f08"}
TRIAL_LANES = 8


def first_manifest(sources: Sequence[str], fflags: str, path: Path, toolchain: Toolchain) -> str:
    """Return a manifest for `sources` and `fflags`. Its paths start at `path`, and theirs at the working folder."""
    files = list(dict.fromkeys(file for word in sources for file in _files(word)))
    try:
        dialect = Dialect(tuple(anchored(shlex.split(fflags), path.parent)), path.parent)
    except ValueError as error:
        raise ManifestError(f"--fflags cannot be split: {error}.", remedy="Quote them as a shell would.") from None
    listed = ",\n        ".join(_quoted(os.path.relpath(file, path.parent)) for file in files)
    lines = [
        f"SOURCES({listed})",
        f"FFLAGS({_quoted(fflags)})" if fflags else '/* FFLAGS("the flags of your own build") */',
    ]
    with deep_recursion(), progress("checking each loop", is_command=True):
        sources_read = (read_source(file, dialect, toolchain.compiler) for file in files)
        program = Program(sources_read, dialect, toolchain.compiler)
        lines += _missing_modules(program)
        found = {source: list(_kernels(program, source)) for source in program.sources}
        taken = set(RESERVED)
        for source, kernels in found.items():
            lines += ["", f"/* {re.sub(r'[*?]', '_', source.path.name)} */"] * bool(kernels)
            for module, name in kernels:
                kernel = f"{module}::{name}" if module and not _is_unambiguous(program, module, name) else name
                driver = _unique(kernel.replace("::", "_"), taken)
                lines.append(f"ROUTINE({driver}, {kernel})")
                lines += _suggestions(program, driver, kernel, Location(str(path), len(lines)))
    return "\n".join([*lines, ""])


def _missing_modules(program: Program) -> list[str]:
    used = {name for source in program.sources for unit in source.units for name in unit.used}
    missing = sorted(name for name in used - {*program.modules, *STANDARD_MODULES} if not program.prebuilt(name))
    advice = 'Add their files to SOURCES, their folder to FFLAGS with -I, or their library as in DEPENDS("mpi").'
    return [f"/* These modules have no source here: {', '.join(missing)}.", f"   {advice} */"] * bool(missing)


def _files(word: str) -> list[Path]:
    if os.path.isdir(word):
        found = [file for file in matches(Path(word).absolute(), "**/*") if file.suffix.lower() in SUFFIXES]
    else:
        found = matches(Path.cwd(), word)
    if not found:
        raise ManifestError(f"no Fortran source matches `{word}`.", remedy="Name files, patterns or folders.")
    return found


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"'))


def _kernels(program: Program, source: Source) -> Iterator[tuple[str, str]]:
    """Yield the module and the name of each public procedure."""
    for unit in source.units:
        if unit.kind in ("subroutine", "function"):
            yield "", unit.name
        elif unit.kind == "module":
            generics = [face.name for face in unit.interfaces if face.name.isidentifier()]
            separate = [
                body.name for face in unit.interfaces for body in face.bodies if "module" in read_header(body).prefixes
            ]
            names = dict.fromkeys([*generics, *separate, *(child.name for child in unit.children)])
            yield from ((unit.name, name) for name in names if program.modules[unit.name].is_public(name))


def _is_unambiguous(program: Program, module: str, name: str) -> bool:
    """Return whether the bare name finds this module's procedure in a manifest, which also sees private ones."""
    at = program.modules[module].unit.header.at
    try:
        return program.find_callable(name, at) is program.find_callable(f"{module}::{name}", at)
    except Error:
        return False


def _unique(name: str, taken: set[str]) -> str:
    base = driver = name.replace("$", "_")[:44] if not re.fullmatch(DRIVER, name) else name
    number = 1
    while driver in taken:
        driver = f"{base[:44]}_{(number := number + 1)}"
    taken.add(driver)
    return driver


def _suggestions(program: Program, driver: str, kernel: str, at: Location) -> Iterator[str]:
    """Yield a LOOP_OP, as a comment, for each index whose outermost loops pass the safety checks."""
    try:
        procedure = program.find_specific(kernel, at)
        loops = [] if isinstance(procedure, Generic) else list(_outermost(procedure.body or ()))
    except UnsupportedError:
        return
    for index in dict.fromkeys(loop.index.name for loop in loops):
        own = [loop for loop in loops if loop.index.name == index]
        nest = min(map(_nest, own), key=len)
        for over in (nest[:depth] for depth in range(len(nest), 0, -1)):
            try:
                plan_ops(
                    [Entry("LOOP_OP", driver, kernel, at, over=over)],
                    program,
                    {},
                    Copies(),
                    Pipeline(Target(TRIAL_LANES, machine_for("native"), without_lanes="only its safety matters")),
                )
            except Error:
                continue
            lines, spelt = ", ".join(str(loop.at.line) for loop in own), f"({','.join(over)})" if over[1:] else index
            yield f"/* LOOP_OP({driver}, {kernel}, over={spelt}) */  /* instead, for the loops at line {lines} */"
            break


def _nest(loop: Do) -> tuple[str, ...]:
    """Return the indices down to the one along the arrays' first dimension, where lanes load whole registers."""
    arrays = (reference for stmt in statements(loop.body) for reference in references(stmt) if reference.indices)
    inner = [stmt for stmt in loop.body if isinstance(stmt, Do)]
    if len(inner) != 1 or len(loop.body) != 1 or any(loop.index in variables(array.indices[0]) for array in arrays):
        return (loop.index.name,)
    count = integer(trips(inner[0].first, inner[0].last, inner[0].step))
    return loop.index.name, *(_nest(inner[0]) if count is None or count >= TRIAL_LANES else ())


def _outermost(body: Body) -> Iterator[Do]:
    for stmt in body:
        if isinstance(stmt, Do):
            yield stmt
        else:
            for inner in bodies(stmt):
                yield from _outermost(inner)
