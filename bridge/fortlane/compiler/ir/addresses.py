"""The variables by which a loop tells at run time which procedure a call goes to, or which type an object has.

A procedure is known by the address of its code, and a type by that of gfortran's table of its bindings.
"""

from __future__ import annotations

from dataclasses import replace

from fortlane.compiler.ir.attributes import Attr, ProcedureAttr
from fortlane.compiler.ir.entities import OFFSET, DerivedType, Procedure, Type, Variable
from fortlane.compiler.ir.expressions import Const, Part, Ref, ref
from fortlane.compiler.ir.walk import remembered

NULL = Const(0, OFFSET)
DYNAMIC_TYPE = Variable("dynamic_type", OFFSET, storage="component", attributes=frozenset({Attr.TYPE_ADDRESS}))


@remembered
def as_variable(procedure: Procedure) -> Variable:
    """Return the constant that stands for a procedure in a pointer assignment or in `associated`."""
    of, marks = Type("procedure", interface=procedure), frozenset({Attr.PROCEDURE_NAME})
    return Variable(procedure.name, of, attributes=marks, at=procedure.at)


@remembered
def address_of(pointer: Variable) -> Variable:
    """Return the integer that holds the target of a procedure pointer, a dummy procedure or such a constant."""
    named = named_procedure(pointer)
    marks = {Attr.CODE_ADDRESS} | pointer.attributes & {Attr.OPTIONAL}
    made = replace(pointer, type=OFFSET, attributes=frozenset(marks), selector=ref(pointer))
    return (
        replace(made, storage="module", owner=named.module) if named and not named.has(ProcedureAttr.INTERNAL) else made
    )


def addressed(variable: Variable) -> Variable:
    """Return the variable whose target an address holds, and any other variable as it is."""
    return variable.selector.path[-1] if variable.selector and variable.has(Attr.CODE_ADDRESS) else variable


def named_procedure(variable: Variable) -> Procedure | None:
    """Return the procedure that a constant stands for, or that it is the address of."""
    constant = addressed(variable)
    return constant.type.interface if constant.has(Attr.PROCEDURE_NAME) else None


@remembered
def address_of_type(derived: DerivedType) -> Variable:
    """Return the value that DYNAMIC_TYPE has in an object of this type, which a module must declare."""
    return Variable(derived.name, OFFSET, (), "module", derived.module, frozenset({Attr.TYPE_ADDRESS}), at=derived.at)


@remembered
def _as_dynamic_type(derived: DerivedType) -> Variable:
    return replace(derived.as_parent, attributes=frozenset({Attr.EXACT_TYPE}))


def with_type(polymorphic: Ref, derived: DerivedType) -> Ref:
    """Return an object as one of exactly this type: its declared type, or the extension that it is known to have."""
    return Ref((*polymorphic.parts, Part(_as_dynamic_type(derived))))
