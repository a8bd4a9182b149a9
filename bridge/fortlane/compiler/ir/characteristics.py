"""Whether a procedure has the characteristics that a procedure pointer asks for."""

from __future__ import annotations

from fortlane.compiler.ir.attributes import Attr, ProcedureAttr
from fortlane.compiler.ir.entities import Procedure, Type, Variable
from fortlane.compiler.ir.fold import length_of
from fortlane.compiler.ir.shapes import constant_size, is_flat
from fortlane.errors import UnsupportedError

_PASSING = frozenset({Attr.OPTIONAL, Attr.VALUE, Attr.ALLOCATABLE, Attr.POINTER, Attr.ASSUMED_RANK, Attr.CONTIGUOUS})


def can_be_target(procedure: Procedure, pointer: Type) -> bool:
    """Return whether a pointer of this type may point at a procedure."""
    try:
        own, wanted = procedure.signature, (pointer.interface or procedure).signature
    except UnsupportedError:
        return False
    if procedure.has(ProcedureAttr.PROGRAM):
        return False
    if pointer.interface is None:
        is_simple = all(not v.attributes & _PASSING and not v.type.polymorphic for v in own.variables)
        is_simple &= all(is_flat(v) for v in own.dummies if v.dims) and not (own.result and own.result.dims)
        return is_simple and (not pointer.result or bool(own.result and own.result.type == pointer.result))
    if (len(own.dummies), bool(own.result)) != (len(wanted.dummies), bool(wanted.result)):
        return False
    in_c = [procedure.has(ProcedureAttr.BIND), pointer.interface.has(ProcedureAttr.BIND)]
    return all(
        _characteristics(mine, in_c[0]) == _characteristics(theirs, in_c[1])
        and (theirs.intent != "in" or mine.intent in ("in", ""))
        for mine, theirs in zip(own.variables, wanted.variables, strict=True)
    )


def _characteristics(variable: Variable, in_c: bool) -> tuple[object, ...]:
    """Return what decides how a dummy or result is passed, and how much memory it takes."""
    of, flat = variable.type, is_flat(variable)
    length = (of.length if isinstance(of.length, str) else length_of(of)) if of.base == "character" else None
    shape = (constant_size(variable), variable.storage == "result" and len(variable.dims)) if flat else None
    has_descriptor = of.base == "character" or variable.is_indirect or (variable.dims and not flat)
    form = variable.attributes & _PASSING, shape or len(variable.dims), in_c and bool(has_descriptor)
    return of.base, of.kind, of.derived, of.polymorphic, length, form
