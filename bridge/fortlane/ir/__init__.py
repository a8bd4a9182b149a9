"""The typed intermediate representation that every stage shares."""

from fortlane.ir.entities import (
    INTEGER,
    LOGICAL,
    NOWHERE,
    OFFSET,
    Binding,
    DerivedType,
    Dim,
    Entity,
    Generic,
    Procedure,
    Signature,
    Type,
    Variable,
)
from fortlane.ir.expressions import (
    FALSE,
    TRUE,
    Apply,
    Array,
    Const,
    Expr,
    ImpliedDo,
    Invoke,
    Part,
    ProcedureName,
    Range,
    Ref,
    Structure,
    ref,
)
from fortlane.ir.statements import (
    Assign,
    Associate,
    Block,
    Body,
    Call,
    Do,
    Exit,
    Forget,
    If,
    Label,
    Opaque,
    Output,
    Repeat,
    Stmt,
    Stop,
    Where,
)

__all__ = [
    "FALSE", "INTEGER", "LOGICAL", "NOWHERE", "OFFSET", "TRUE", "Apply", "Array", "Assign", "Associate", "Binding",
    "Block", "Body", "Call", "Const", "DerivedType", "Dim", "Do", "Entity", "Exit", "Expr", "Forget", "Generic", "If",
    "ImpliedDo", "Invoke", "Label", "Opaque", "Output", "Part", "Procedure", "ProcedureName", "Range", "Ref", "Repeat",
    "Signature", "Stmt", "Stop", "Structure", "Type", "Variable", "Where", "ref",
]  # fmt: skip
