"""The first statement of a procedure."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from fortlane.compiler.frontend.read.text import NAME, bracketed, outline, split, squeezed
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.specifications import TypeText, split_type
from fortlane.compiler.ir import ProcedureAttr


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
