"""Statements that turn a procedure into its address and back.

They go through a type with one procedure pointer, since gfortran 12 crashes on `c_funloc` and `c_f_procpointer` of a
function that returns an array or a string.
"""

from __future__ import annotations

from typing import NamedTuple

from fortlane.compiler.bindings.declarations import procedure_head
from fortlane.compiler.bindings.shim_modules import Imports, indented
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.ir import Procedure, ProcedureAttr, Signature, Type


class Likeness(NamedTuple):
    """What stands in `procedure(...)` for some procedures, and the lines that declare it, if it needs any."""

    name: str
    lines: tuple[str, ...] = ()

    def _through_cell(self, *statements: str) -> list[str]:
        cell = ["type fl_cell", f"  procedure({self.name}), pointer, nopass :: code", "end type"]
        return ["block", *indented([*self.lines, *cell, "type(fl_cell) :: fl_one", *statements]), "end block"]

    def take_address(self, procedure: str, address: str) -> list[str]:
        """Return the statements that put the address of a procedure, or of a pointer's target, into `address`."""
        return self._through_cell(f"fl_one%code => {procedure}", f"{address} = transfer(fl_one, {address})")

    def point(self, pointer: str, address: str) -> list[str]:
        """Return the statements that point a procedure pointer at an address."""
        return self._through_cell(f"fl_one = transfer({address}, fl_one)", f"{pointer} => fl_one%code")


def likeness_of(program: Program, of: Type, name: str = "fl_like") -> Likeness:
    """Return the likeness of a procedure pointer of this type."""
    if of.interface and not of.interface.has(ProcedureAttr.SOURCELESS):
        return abstract_interface(program.scope_of(of.interface), of.interface.signature, of.interface, name)
    return Likeness(Imports().type_name(of.result) if of.result else "")


def abstract_interface(scope: Scope, signature: Signature, declared: Procedure | None, name: str) -> Likeness:
    """Return an interface with this signature, which is pure or bind(C) if the `declared` one is."""
    is_bound, is_pure = (bool(declared and declared.has(word)) for word in (ProcedureAttr.BIND, ProcedureAttr.PURE))
    first, *rest = procedure_head(scope, signature, name, True, "bind(C)" * is_bound, keeps_names=True)
    return Likeness(name, ("abstract interface", *indented(["pure " * is_pure + first, *rest, "end"]), "end interface"))
