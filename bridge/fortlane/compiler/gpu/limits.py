"""What a GPU cannot run. Each refusal names the line."""

from __future__ import annotations

from fortlane.compiler.gpu.intrinsics import COMPLEX_FUNCTIONS
from fortlane.compiler.ir import Apply, Attr, Body, Declare, Expr, Invoke, Output, Ref, Stop, Type
from fortlane.compiler.ir.intrinsics import OPERATORS
from fortlane.compiler.ir.shapes import alignment, has_varying_size, sizeof
from fortlane.compiler.ir.walk import INQUIRIES, statements, subexpressions
from fortlane.compiler.lanes.target import Target
from fortlane.errors import BackendError, Location

REMEDY = 'Rewrite it, or run this op with using(backend="auto").'
_COMPLEX = (*COMPLEX_FUNCTIONS, *INQUIRIES, "abs", "real", "int", "cmplx", "aimag", "conjg", "merge")


def refuse(what: str, at: Location) -> BackendError:
    return BackendError(f"a GPU cannot run {what}.", at, REMEDY)


def check(body: Body, target: Target) -> None:
    """Raise BackendError at the first thing in a body that a GPU cannot run. The emitter refuses the rest."""
    for stmt in statements(body):
        for array in filter(has_varying_size, stmt.variables if isinstance(stmt, Declare) else ()):
            raise refuse(f"the temporary array `{array.name}`, whose size may differ between iterations", stmt.at)
        for expr in subexpressions(stmt):
            is_message = isinstance(stmt, Stop | Output) and expr.type.base == "character"
            if not is_message and (what := _obstacle(expr)):
                raise refuse(what, stmt.at)
            if isinstance(expr, Ref) and expr.root.type.derived and target.is_packed:
                raise refuse("a derived type under -fpack-derived", stmt.at)


def _obstacle(expr: Expr) -> str:
    """Return the words for what a GPU cannot run in one node of an expression, or ""."""
    of = expr.type
    if isinstance(expr, Invoke):
        return f"the call of `{expr.procedure.name}`, which could not be inlined"
    if of.base == "character":
        return "operations on strings"
    if of.base in ("real", "complex", "integer") and of.kind > 8:
        return f"arithmetic in {of.base}({of.kind})"
    if isinstance(expr, Ref):
        if expr.root.has(Attr.LISTED):
            return "a walk along a linked list"
        if found := next((variable for variable in expr.path[1:] if variable.is_indirect), None):
            return f"a loop that reaches another `{found.name}` in each iteration, through a pointer or an allocatable"
        return "" if element_bytes(expr.root.type) else f"a loop that needs the layout of `{expr.root.name}`"
    if not isinstance(expr, Apply) or expr.name in OPERATORS:
        return ""
    is_complex = any(arg and arg.type.base == "complex" for arg in expr.args)
    return f"`{expr.name}` of a complex number" if is_complex and expr.name not in _COMPLEX else ""


def element_bytes(of: Type) -> int:
    """Return the size of a type, or 0 if device code cannot lay it out. Each launch compares this with the host's."""
    return 0 if of.base == "c_ptr" or (of.derived and alignment(of) > 8) else sizeof(of) or 0
