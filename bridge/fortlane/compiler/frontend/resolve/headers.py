"""The first statement of a procedure, and the other ways into it: ENTRY points and alternate returns.

Each of those is a copy of the procedure's unit with another header. They share its scope.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field, replace

from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.text import NAME, bracketed, is_assignment, key_of, outline, split, squeezed
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.specifications import TypeText, split_type
from fortlane.compiler.ir import ProcedureAttr

ALTERNATE_RETURN = "fl_alternate_return"  # the result of a subroutine that is taken for a function


@dataclass
class Header:
    prefixes: set[ProcedureAttr] = field(default_factory=set)
    dummies: list[str] = field(default_factory=list)
    result: str = ""
    type: TypeText | None = None


def read_header(unit: Unit) -> Header:
    header = Header()
    if unit.kind not in ("subroutine", "function"):
        return header
    text, start = squeezed(unit.header.text).lower(), unit.kind + unit.name
    while not text.startswith(start):
        if prefix := re.match("pure|impure|elemental|recursive|non_recursive|module", text):
            header.prefixes.add(ProcedureAttr(prefix[0]))
            text = text[prefix.end() :]
        else:
            header.type, text = split_type(text)
    star, dummies, suffix = bracketed(text[len(start) :])
    if star.startswith("*") and header.type:
        header.type.star = star[1:]
    header.dummies = list(filter(None, split(dummies)))
    if "bind()" in outline(suffix):
        header.prefixes.add(ProcedureAttr.BIND)
    if unit.kind == "function":
        named = re.search(rf"result\(({NAME})\)", suffix)
        header.result = named[1] if named else unit.name
    return header


def _with_header(unit: Unit, kind: str, name: str, text: str, at: Statement) -> Unit:
    entry = copy(unit)
    entry.kind, entry.name, entry.header = kind, name, replace(at, text=text, key=key_of(text))
    entry.main = unit.main or unit
    return entry


def entry_statement(statement: Statement) -> re.Match[str] | None:
    """Return the name and the rest of an ENTRY statement, or None for any other."""
    found = re.fullmatch(rf"entry({NAME})(\(.*)?", statement.key) if statement.key.startswith("entry") else None
    return found if found and not is_assignment(statement.key) else None


def entry_points(unit: Unit) -> Iterator[Unit]:
    for statement in unit.entry_statements:
        if found := entry_statement(statement):
            yield _with_header(unit, unit.kind, found[1], f"{unit.kind} {found[1]}{found[2] or '()'}", statement)


def without_labels(unit: Unit) -> Unit:
    """Return a subroutine with alternate returns as gfortran compiles it: a function that gives their number."""
    dummies = read_header(unit).dummies
    if "*" not in dummies:
        return unit
    listed = ", ".join(name for name in dummies if name != "*")
    text = f"integer(4) function {unit.name}({listed}) result({ALTERNATE_RETURN})"
    return _with_header(unit, "function", unit.name, text, unit.header)
