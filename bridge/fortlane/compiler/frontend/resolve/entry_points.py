"""Other ways into a procedure, as a caller from outside sees them: ENTRY points and alternate returns.

Each is a copy of the procedure's unit with another header. They serve bindings only, and are never inlined.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from copy import copy
from dataclasses import replace

from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.text import NAME, is_assignment, key_of
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.headers import read_header


def _with_header(unit: Unit, kind: str, name: str, text: str, at: Statement) -> Unit:
    entry = copy(unit)
    entry.kind, entry.name, entry.header = kind, name, replace(at, text=text, key=key_of(text))
    return entry


def entry_points(unit: Unit) -> Iterator[Unit]:
    for statement in unit.statements:
        found = statement.key.startswith("entry") and re.fullmatch(rf"entry({NAME})(.*)", statement.key)
        if found and not is_assignment(statement.key):
            yield _with_header(unit, unit.kind, found[1], f"{unit.kind} {found[1]}{found[2] or '()'}", statement)


def without_labels(unit: Unit) -> Unit:
    """Return a subroutine with alternate returns as gfortran compiles it: a function that gives their number."""
    dummies = read_header(unit).dummies
    if "*" not in dummies or unit.parent:
        return unit
    listed = ", ".join(name for name in dummies if name != "*")
    text = f"integer(4) function {unit.name}({listed}) result(alternate_return)"
    return _with_header(unit, "function", unit.name, text, unit.header)
