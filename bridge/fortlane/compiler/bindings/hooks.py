"""The test at the head of a HOOK routine, which sends every call to its replacement if it has one."""

from __future__ import annotations

from dataclasses import replace

from fortlane.abi.description import Routine
from fortlane.abi.layouts import MAX_HOOKS
from fortlane.abi.names import first_views
from fortlane.compiler.bindings.catalogue import TypeCatalogue, problem_of
from fortlane.compiler.bindings.data.private_data import USE, describable, fill_descriptors
from fortlane.compiler.bindings.declarations import is_open_ended
from fortlane.compiler.bindings.shim import guarded
from fortlane.compiler.bindings.shim_modules import indented
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.resolve.bodies import first_action
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Generic, Procedure, ProcedureAttr
from fortlane.errors import ManifestError, UnsupportedError


def find_hooks(entries: tuple[Entry, ...], program: Program) -> dict[Procedure, Entry]:
    hooks: dict[Procedure, Entry] = {}
    for entry in (entry for entry in entries if entry.kind == "HOOK"):
        found = program.kernel_of(entry)
        if isinstance(found, Generic) or found.resolve_body is None or found.has(ProcedureAttr.PROGRAM):
            cause = f"`{entry.kernel}` is a generic name, a main program or an interface, so it cannot be replaced."
            raise ManifestError(cause, entry.at, "Name one subroutine or function whose source is listed.")
        if found in hooks:
            raise ManifestError(f"`{found.name}` is already a HOOK at {hooks[found].at}.", entry.at, "Remove one.")
        if len(hooks) == MAX_HOOKS:
            raise ManifestError(f"there are over {MAX_HOOKS} hooks.", entry.at, "Make some of them a ROUTINE.")
        hooks[found] = entry
    return hooks


def bind_hook(procedure: Procedure, driver: Routine, number: int, types: TypeCatalogue, copies: Copies) -> Routine:
    """Patch a routine to call its replacement, and return the replacement's interface, which follows the driver's."""
    interface = replace(driver, symbol="", slots=[])
    if driver.problem:
        return interface
    signature, scope = procedure.signature, types.program.scope_of(procedure)
    variables = signature.variables
    try:
        for variable, datum in zip(variables, driver.slots, strict=True):
            if variable.is_indirect or datum.callback:
                cause = f"a replacement whose `{variable.name}` is allocatable, a pointer or a procedure"
                raise UnsupportedError(cause, variable.at)
            describable(types, variable)
            interface.slots.append(replace(datum, polymorphic=False, dynamic="", handed_over=False))
            interface.slots[-1].assumed_size |= is_open_ended(scope, variable)
    except UnsupportedError as error:
        return replace(interface, slots=[], problem=problem_of(error))
    declarations, lines = fill_descriptors(scope, variables)
    last = first_views([len(variable.dims) for variable in variables])[-1] - 1
    block = [f"type(fl_view) :: fl_described(0:{last})", *declarations, "call fl_forget(fl_described)", *lines]
    block += [f"call fl_hook({number}_8, fl_described)", "if (fl_described(0)%exists) return"]
    copies.add_use(scope.unit, USE)
    copies.add_use(scope.unit, "use fortlane_hooks, only: fl_replaced, fl_hook, fl_forget")
    copies.insert_at_start(
        first_action(scope), guarded(f"fl_replaced({number})", ["block", *indented(block), "end block"])
    )
    return interface
