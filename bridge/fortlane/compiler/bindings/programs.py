"""Patches of main programs. A library has none, so each is dropped, or becomes a subroutine if an entry names it."""

from __future__ import annotations

from collections.abc import Collection

from fortlane.compiler.bindings.shim_modules import identifier
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.specifications import is_specification


def subroutine_name(unit: Unit) -> str:
    return identifier("fl_main", unit.name)


def patch_programs(program: Program, copies: Copies, wanted: Collection[Unit]) -> None:
    for unit in (unit for source in program.sources for unit in source.units if unit.kind == "program"):
        if unit not in wanted:
            copies.remove(unit)
            continue
        # The variables of a main program are static, and old codes count on their starting as zeros.
        if not any("save" in statement.key for statement in unit.statements if is_specification(statement)):
            executable = (statement for statement in unit.statements if not is_specification(statement))
            copies.insert_at_start(next(executable, unit.contains or unit.end), ["save"], are_declarations=True)
        copies.replace(unit.end, [f"{unit.end.label or ''} end subroutine"])
        if unit.header not in unit.statements and unit.header.key.startswith("program"):
            copies.replace(unit.header, [])
        copies.insert_at_start(unit.header, [f"subroutine {subroutine_name(unit)}()"], are_declarations=True)
