"""A callee's locals that may hold a value before the call. They are scratch only if every call sets them first."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from fortlane.compiler.analysis.accesses import Accesses
from fortlane.compiler.analysis.accumulation import accumulation
from fortlane.compiler.analysis.effects import written_variables
from fortlane.compiler.analysis.refusals import proposing
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.resolve.data_statements import MAX_DATA
from fortlane.compiler.ir import Assign, Attr, Body, Do, If, Procedure, Ref, Repeat, Stmt, Variable
from fortlane.compiler.ir.shapes import constant_size
from fortlane.compiler.ir.walk import find_all, is_constant, reads, statements
from fortlane.compiler.obstacles import note
from fortlane.compiler.scalarise.arrays.values import ArrayValue
from fortlane.errors import LimitError, Location, UnsafeKernelError, cannot_analyse


@dataclass(frozen=True)
class StaleRead:
    """A read that may see what an earlier call left."""

    at: Location
    may_follow_write: bool  # false if it is certain to see that


@dataclass(frozen=True)
class SavedState:
    """What a procedure may keep from one call to the next."""

    stale: dict[Variable, StaleRead]
    advances: bool  # whether each call computes it from its old value, as a generator does


def saved_state(body: Body, declared: Mapping[Variable, Variable]) -> SavedState:
    """Find the stale reads in an inlined body. `declared` gives the user's variable for each one to look at."""
    found, stale, advances = Accesses(body, declared), dict[Variable, StaleRead](), False
    assignments = find_all(body, Assign)
    for path, accesses in found.by_path.items():
        if read := next((access for access in accesses if access.is_exposed), None):
            stale.setdefault(declared[path[0]], StaleRead(read.stmt.at, read.may_follow(accesses)))
            is_always_set = bool(found.defined_at_end.get(path))
            advances = advances or (is_always_set and _follows_from_itself(path[0], assignments, body))
    return SavedState(stale, advances)


def _follows_from_itself(state: Variable, assignments: list[Assign], body: Body) -> bool:
    """Return whether a variable's new value is always computed from its old one, other than by counting."""
    derived = {state}
    while more := {stmt.target.root for stmt in assignments if reads(stmt) & derived} - derived:
        derived |= more
    skipped = set(statements(stmt for stmt in statements(body) if isinstance(stmt, If | Do | Repeat)))
    always = (stmt for stmt in assignments if stmt not in skipped)
    updates = (accumulation(stmt) for stmt in always if stmt.target.root is state and reads(stmt) & derived)
    return any(not update or not all(is_constant(term) for _, term in update.terms) for update in updates)


def check_saved_state(saved: SavedState, used: Collection[Variable], procedure: Procedure, entry: Entry) -> None:
    """Refuse a procedure if one of the `used` variables links one call to another."""
    written = written_variables(procedure)
    for variable in (variable for variable in used if variable.name not in entry.private):
        name, read = variable.name, saved.stale.get(variable)
        if variable.has(Attr.SAVE) and variable.has(Attr.TARGET) and variable in written:
            cause = f"`{name}` is saved and a target, so a pointer may see what the last iteration left in it."
            note(proposing(UnsafeKernelError(cause, variable.at), entry, "If none does", "private", name))
        elif read and variable not in written and not variable.has(Attr.IN_NAMELIST):
            note(_unknown_value(variable, read))
        elif read:
            cause = (
                f"`{name}` keeps its value between calls of `{procedure.name}`, and a call may read it before it has "
                "written it, so it carries a value from one call to the next."
            )
            note(_advised(UnsafeKernelError(cause, read.at), name, saved, procedure, entry))


def _unknown_value(variable: Variable, read: StaleRead) -> UnsafeKernelError:
    if not variable.has(Attr.INITIALISED):
        return UnsafeKernelError(f"`{variable.name}` is read here, but nothing sets it.", read.at, "Give it a value.")
    remedy = "Move it to a module or a COMMON block."
    if (constant_size(variable) or 0) > MAX_DATA:
        cause = f"the saved local `{variable.name}` is a table of over {MAX_DATA} elements."
        return LimitError(cause, variable.at, remedy)
    return cannot_analyse(
        f"the initial value of the saved local `{variable.name}`, as it is given", variable.at, remedy
    )


def _advised(
    error: UnsafeKernelError, name: str, saved: SavedState, procedure: Procedure, entry: Entry
) -> UnsafeKernelError:
    """Propose only a promise that may be true. If one variable is certain to be stale, the others follow from it."""
    if saved.advances and _has_form_of_generator(procedure):
        return proposing(error, entry, "If it is the state of a uniform generator", "random", procedure.name)
    if all(read.may_follow_write for read in saved.stale.values()):
        return proposing(error, entry, "If every call sets it first", "private", name)
    error.remedy = "Pass the value in an argument, or list the routine as a ROUTINE."
    return error


def _has_form_of_generator(procedure: Procedure) -> bool:
    """Return whether a procedure gives one real value, and takes none."""
    signature = procedure.signature
    reals = [dummy for dummy in signature.dummies if dummy.type.base == "real"]
    inputs = set().union(*map(reads, statements(procedure.body or ())))
    if signature.result:
        return signature.result.type.base == "real" and not signature.result.dims and inputs.isdisjoint(reals)
    return len(reals) == 1 and reals[0] in written_variables(procedure)


def check_no_preset_is_read(locals_: Iterable[object], body: Sequence[Stmt]) -> None:
    """Raise UnsafeKernelError if the body may read one of these values before it has written it.

    Under -finit-real and its kin, a local has a value before it is assigned. The kernels' own copies have none.
    """
    wholes = (value.whole if isinstance(value, ArrayValue) else value for value in locals_)
    variables = [whole.root for whole in wholes if isinstance(whole, Ref)]
    for path, accesses in Accesses(tuple(body), variables).by_path.items() if variables else ():
        if early := next((access for access in accesses if access.is_exposed), None):
            cause = f"`{path[0].name}` may be read before it is set, and would then have the value of a -finit flag."
            raise UnsafeKernelError(cause, early.stmt.at, "Set it on every path, or take that flag out of FFLAGS.")
