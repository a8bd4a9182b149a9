"""What a file defines and what it needs of other files, judged from the names in its statements."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fortlane.build.logs.steps import Compilation
from fortlane.build.toolchain import run
from fortlane.compiler.frontend.read.source import Source
from fortlane.compiler.frontend.read.text import NAME, outline
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.headers import entry_points
from fortlane.compiler.frontend.resolve.specifications import is_specification

_CALL = re.compile(rf"(?:^|^if\(\))call({NAME})(?:\(\))?$")
_APPLIED = re.compile(rf"(?<![\w$%])({NAME})\(")
_BOUND = re.compile(r"""bind\s*\(\s*c\s*,\s*name\s*=\s*['"](\w+)""", re.IGNORECASE)
_C_FUNCTION = re.compile(rb"^(?!static\b)(?:\w[\w \t*\"]*[ \t*])?(\w+?)_{0,2}\s*\([^;{}]*\)\s*\{", re.MULTILINE)
_C_HEADER = re.compile(rb'^\s*#\s*include\s*"(?:[^"]*/)?([^"/]+)\.h\w*"', re.MULTILINE)


@dataclass(eq=False)
class Symbols:
    """The global names of a file. Those of modules start with `module `, and those of COMMON blocks with `/`."""

    file: Compilation
    source: Source | None = None  # None for C and C++
    defined: set[str] = field(default_factory=set)  # no other file may define these too
    offered: set[str] = field(default_factory=set)  # a file that mentions one of these needs this file
    mentioned: set[str] = field(default_factory=set)
    called: set[str] = field(default_factory=set)  # with `call`, or through an interface
    functions: set[str] = field(default_factory=set)  # declared without a shape, and given arguments
    inner: set[str] = field(default_factory=set)  # names that may be called, though they are not external
    programs: list[str] = field(default_factory=list)

    @property
    def path(self) -> Path:
        return self.file.path

    @property
    def modules_used(self) -> set[str]:
        return {name.removeprefix("module ") for name in self.mentioned if name.startswith("module ")}


def of_c(file: Compilation) -> Symbols:
    """Return the symbols of a C file's object. Without one, they are guessed from its text and from its headers."""
    if file.object and file.is_built:
        listed = re.findall(r"(?m)^(\w+) (\w)", run("nm", "-gP", file.object).stdout)
        defined = {name.lower().rstrip("_") for name, kind in listed if kind != "U"}
        undefined = [name.lower() for name, kind in listed if kind == "U"]
        mentioned = {name.rstrip("_") for name in undefined}
        fortran = {name.rstrip("_") for name in undefined if name.endswith("_") and name[0] != "_"}
        return Symbols(file, None, set(), defined - {"main"}, mentioned, fortran, programs=[*defined & {"main"}])
    text = file.path.read_bytes()
    functions = {name.decode().lower() for name in _C_FUNCTION.findall(text)} - {"if", "for", "while", "switch"}
    headers = {f"header {name.decode('latin-1')}" for name in _C_HEADER.findall(text)}
    applied = {name.decode().lower() for name in re.findall(rb"\b(\w+?)_{0,2}\s*\(", text)}
    offered = {*functions, f"header {file.path.stem}"} - {"main"}
    return Symbols(file, None, set(), offered, headers | applied - functions, programs=["main"] * ("main" in functions))


def of_fortran(file: Compilation, source: Source) -> Symbols:
    found = Symbols(file, source)
    for unit in source.units:
        found.mentioned |= {f"module {name}" for name in unit.used}
        commons = {
            f"/{name}" for s in unit.statements if s.key.startswith("common/") for name in s.key.split("/")[1::2]
        }
        (found.offered if unit.kind == "block data" else found.mentioned).update(commons)
        if unit.kind == "program":
            found.programs.append(unit.name)
        elif unit.is_module:
            found.defined.add(f"module {unit.name}" if unit.kind == "module" else f"submodule {unit.full_name}")
            found.offered |= {f"module {unit.name}", *(f"submodules {name}" for name in unit.ancestors[:1])}
            found.mentioned.add(f"submodules {unit.name}")
        else:
            found.defined |= {unit.name, *(entry.name for entry in entry_points(unit))} - {""}
        for inner in within([unit]):
            _note_uses(inner, found)
    found.offered |= found.defined
    found.mentioned = (found.mentioned | found.called) - found.inner - found.defined
    return found


def within(units: Iterable[Unit]) -> Iterator[Unit]:
    for unit in units:
        yield unit
        yield from within(unit.children)


def _note_uses(unit: Unit, found: Symbols) -> None:
    arrays, applied, scalars = set[str](), set[str](), set[str]()
    found.inner |= {child.name for child in unit.children}
    found.offered |= {name.lower() for name in _BOUND.findall(unit.header.text)}
    dummies = set(re.findall(NAME, unit.header.key.partition("(")[2]))
    for face in unit.interfaces:
        found.inner |= {face.name} - {*face.specifics}
        for body in (body for body in face.bodies if not face.abstract and body.name not in dummies):
            labels = [name.lower() for name in _BOUND.findall(body.header.text)]
            found.inner |= {body.name} - {*labels} if labels else set()
            found.mentioned.update(labels or [body.name])
    for statement in unit.statements:
        key = statement.key
        if is_specification(statement) and not re.search("^(use|character)|dimension", key):
            scalars.update(re.findall(NAME, statement.text.lower()))
        if not is_specification(statement):
            applied.update(_APPLIED.findall(key))
            found.called |= {*(_CALL.findall(outline(key)) if "call" in key else ())} - dummies
        elif "external" in key:
            found.mentioned |= {*re.findall(NAME, key.rpartition("::")[2].removeprefix("external"))} - dummies
        elif key.startswith(("use", "procedure(")):
            found.inner.update(re.findall(rf"({NAME})=>", key) if key[0] == "u" else re.findall(NAME, key))
        else:
            arrays.update(_APPLIED.findall(statement.text.lower().replace(" (", "(")))
    found.mentioned |= applied - arrays - dummies
    found.functions |= (applied & scalars) - arrays - dummies
