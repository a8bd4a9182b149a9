"""A cheap index of a source's program units, made without parsing their statements."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.text import NAME, is_assignment, outline
from fortlane.errors import BuildError

if TYPE_CHECKING:
    from fortlane.compiler.frontend.read.source import Source

TYPE_WORDS = "integer|real|doubleprecision|doublecomplex|complex|logical|character|byte"
DECLARING_WORDS = f"{TYPE_WORDS}|unsigned"  # the IR lacks that type, and its name is free for other uses
_RESULT = rf"(?:{DECLARING_WORDS}|type|class)(?:\*\d+|\*?\(\))?"
_PREFIX = rf"(?:pure|impure|elemental|recursive|non_recursive|module|{_RESULT})*"
_PROCEDURE = re.compile(rf"{_PREFIX}(?:(subroutine)({NAME})(?:\(\).*)?|(function)({NAME})(?:\*\d+)?\(\).*)")
_OUTER = re.compile(rf"(module|program|blockdata|submodule)(?:\(\))?({NAME})?")
_END = re.compile(rf"end(?:(?:subroutine|function|module|submodule|program|blockdata|procedure)(?:{NAME})?)?")
_TYPE = re.compile(rf"type(?:,.*::|::)?(?!is\()({NAME})(?:\(.*\))?")
_INTERFACE = re.compile(rf"(abstract)?interface({NAME}(?:\(.*\))?)?")
GENERIC = re.compile(r"generic(?:,(public|private))?::(.+)=>(.+)")
BLOCK = re.compile(rf"(?:{NAME}:)?block")
END_BLOCK = re.compile(rf"endblock(?:{NAME})?")
USE = re.compile(rf"use(?:,(?:non_)?intrinsic)?(?:::)?({NAME})(?:,.*)?")


@dataclass(eq=False)
class Interface:
    """An interface block or a GENERIC statement. `name` is a generic name or operator, and `names` what it lists.

    `block` is the `block` statement of the construct that declares it, if one does.
    """

    header: Statement
    name: str
    abstract: bool
    block: Statement | None = None
    bodies: list[Unit] = field(default_factory=list)
    names: list[str] = field(default_factory=list)

    @property
    def specifics(self) -> list[str]:
        return [*self.names, *(body.name for body in self.bodies)]


@dataclass(eq=False)
class Unit:
    """A program unit or an interface body.

    `statements` is what stands between the header and `contains`, less interface blocks and type definitions.
    """

    kind: str
    name: str
    source: Source = field(repr=False)
    header: Statement  # of a main program without `program`, its first statement
    parent: Unit | None = field(repr=False)
    end: Statement = field(init=False)
    contains: Statement | None = None
    main: Unit | None = field(default=None, repr=False)  # the unit that this is another way into, as an ENTRY point is
    statements: list[Statement] = field(default_factory=list, repr=False)
    children: list[Unit] = field(default_factory=list, repr=False)
    interfaces: list[Interface] = field(default_factory=list, repr=False)
    types: dict[str, list[Statement]] = field(default_factory=dict, repr=False)
    # The types of each `block` construct, by its first statement.
    block_types: dict[Statement, dict[str, list[Statement]]] = field(default_factory=dict, repr=False)

    @property
    def is_module(self) -> bool:
        """Whether it is a module or a submodule."""
        return self.kind in ("module", "submodule")

    @property
    def ancestors(self) -> list[str]:
        """Of a submodule, the name of its module, and then that of its parent if this is a submodule too."""
        return re.findall(NAME, self.header.key.partition(")")[0])[1:] if self.kind == "submodule" else []

    @property
    def full_name(self) -> str:
        """Its name, which for a submodule is `module:name`."""
        return ":".join([*self.ancestors[:1], self.name])

    @cached_property
    def entry_statements(self) -> list[Statement]:
        """Those that may be ENTRY statements."""
        return [statement for statement in self.statements if statement.key.startswith("entry")]

    @cached_property
    def used(self) -> set[str]:
        """The modules that it, or anything inside it, uses or extends."""
        inner = [*self.children, *(body for interface in self.interfaces for body in interface.bodies)]
        names = {use[1] for statement in self.statements if (use := USE.fullmatch(statement.key))}
        return names.union(self.ancestors, *(unit.used for unit in inner))

    @property
    def comment(self) -> str:
        """The comment lines just above the header, or else just below it."""
        marks = r"[cC*!]|\s*!" if self.source.fixed else r"\s*!"
        lines = self.source.lines
        for edge, step in ((self.header.first, -1), (self.header.last, 1)):
            found, start = [], edge + step
            while 0 <= start < len(lines) and (text := re.match(rf"(?:{marks})(?!\$)[!><*]*(.*)", lines[start].text)):
                found.append(text[1].strip())
                start += step
            if comment := "\n".join(line for line in found[::step] if not re.fullmatch(r"\W+", line)).strip():
                return comment.encode("utf-8", "replace").decode()
        return ""


def index(source: Source) -> list[Unit]:
    """Return the outermost units of a source, each with the units inside it."""
    units: list[Unit] = []
    stack: list[Unit | Interface] = []
    definition: list[Statement] | None = None
    blocks: dict[Unit, list[Statement]] = defaultdict(list)  # the constructs that are open
    for statement in source.statements:
        key, top = statement.key, stack[-1] if stack else None
        if definition is not None:
            if key.startswith("endtype"):
                definition = None
            else:
                definition.append(statement)
            continue
        if is_assignment(key):
            key = "="
        if key.startswith("include'") and (top is None or isinstance(top, Interface) or top.contains):
            continue
        if isinstance(top, Interface):
            if key.startswith("endinterface"):
                stack.pop()
            elif listed := re.fullmatch(r"(?:module)?procedure(?:::)?([^()]+)", key):
                top.names += listed[1].split(",")
            else:
                top.bodies.append(_open(statement, source, next(s for s in stack[::-1] if isinstance(s, Unit))))
                stack.append(top.bodies[-1])
            continue
        if top is None or (top.contains and not _END.fullmatch(key)):
            unit = _open(statement, source, top)
            (top.children if top else units).append(unit)
            stack.append(top := unit)
            if unit.kind != "program" or key.startswith("program"):
                continue
        block = blocks[top][-1] if blocks[top] else None
        if _END.fullmatch(key) and (top.kind == "block data" or not key.startswith("endblock")):
            top.end = statement
            stack.pop()
        elif key == "contains":
            top.contains = statement
        elif named := _TYPE.fullmatch(key):
            types = top.block_types.setdefault(block, {}) if block else top.types
            definition = types[named[1]] = [statement]
        elif face := _INTERFACE.fullmatch(key):
            top.interfaces.append(Interface(statement, face[2] or "", bool(face[1]), block))
            stack.append(top.interfaces[-1])
        else:
            top.statements.append(statement)
            if BLOCK.fullmatch(key):
                blocks[top].append(statement)
            elif END_BLOCK.fullmatch(key):
                del blocks[top][-1:]
            elif generic := GENERIC.fullmatch(key):
                top.interfaces.append(Interface(statement, generic[2], False, block, names=generic[3].split(",")))
    if stack:
        hint = "Check for a missing `end`, and that the file's suffix matches its source form."
        raise BuildError("the file ends inside the block that starts here.", stack[-1].header.at, hint)
    return units


def _open(header: Statement, source: Source, parent: Unit | None) -> Unit:
    shape = outline(header.key)
    outer = _OUTER.fullmatch(shape) if parent is None else None
    if outer:
        return Unit(outer[1].replace("blockdata", "block data"), outer[2] or "", source, header, None)
    if procedure := _PROCEDURE.fullmatch(shape):
        return Unit(procedure[1] or procedure[3], procedure[2] or procedure[4], source, header, parent)
    if parent is None:
        return Unit("program", "main", source, header, None)
    if separate := re.fullmatch(rf"moduleprocedure({NAME})", shape):
        return Unit("procedure", separate[1], source, header, parent)
    raise BuildError("a subroutine or function should start here.", header.at, "Check the `end` statements above it.")
