"""What a GPU cannot run. Each refusal names the line."""

from __future__ import annotations

from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.ir import Apply, Body, Declare, Expr, Invoke, Ref, Stop, Type, Variable
from fortlane.compiler.ir.fold import constant_size, has_varying_size, integer
from fortlane.compiler.ir.intrinsics import INTRINSICS, OPERATORS
from fortlane.compiler.ir.walk import statements, subexpressions
from fortlane.errors import BackendError, Location

REMEDY = 'Rewrite it, or run this op with using(backend="auto").'
_OWN = ("hidden", "infinity", "uniform4", "uniform8")
# flang leaves these to its run-time library, which does not exist on a GPU.
_LIBRARY = ("fraction", "spacing", "rrspacing", "scale", "set_exponent", "nearest", "exponent", "associated")
_COMPLEX = (
    "abs", "sqrt", "exp", "log", "sin", "cos", "sinh", "cosh", "real", "int", "cmplx", "aimag", "conjg", "merge",
    "size", "lbound", "ubound", "present", "allocated",
)  # fmt: skip
_DESCRIPTOR_WORDS, _DIMENSION_WORDS = 5, 3


def refuse(what: str, at: Location) -> BackendError:
    return BackendError(f"a GPU cannot run {what}.", at, REMEDY)


def check(body: Body) -> None:
    for stmt in statements(body):
        for array in filter(has_varying_size, stmt.variables if isinstance(stmt, Declare) else ()):
            raise refuse(f"the temporary array `{array.name}`, whose size may differ between iterations", stmt.at)
        for expr in subexpressions(stmt):
            is_message = isinstance(stmt, Stop) and expr.type.base == "character"
            if not is_message and (what := _obstacle(expr)):
                raise refuse(what, stmt.at)


def check_flags(body: Body, dialect: Dialect) -> None:
    """Raise BackendError where the body depends on a flag of gfortran's that flang lacks."""
    sees_zero_sign, is_packed = dialect.enabled("sign-zero", default=True), dialect.enabled("pack-derived")
    for stmt in statements(body):
        for expr in subexpressions(stmt):
            if isinstance(expr, Apply) and expr.name == "sign" and expr.type.base == "real" and not sees_zero_sign:
                raise refuse("`sign` under -fno-sign-zero", stmt.at)
            if isinstance(expr, Ref) and expr.root.type.derived and is_packed:
                raise refuse("a derived type under -fpack-derived", stmt.at)


def _obstacle(expr: Expr) -> str:
    of = expr.type
    if isinstance(expr, Invoke):
        return f"the call of `{expr.procedure.name}`, which could not be inlined"
    if of.base == "character":
        return "operations on strings"
    if of.base in ("real", "complex", "integer") and of.kind > 8:
        return f"arithmetic in {of.base}({of.kind})"
    if isinstance(expr, Ref):
        if found := next((variable for variable in expr.path[1:] if variable.is_indirect), None):
            return f"a loop that reaches another `{found.name}` in each iteration, through a pointer or an allocatable"
        return "" if element_bytes(expr.root.type) else f"a loop that needs the layout of `{expr.root.name}`"
    if not isinstance(expr, Apply) or expr.name in OPERATORS or expr.name in _OWN:
        return ""
    if expr.name not in INTRINSICS or (expr.name in _LIBRARY and (expr.name != "associated" or any(expr.args[1:]))):
        return f"`{expr.name}`"
    is_complex = any(arg and arg.type.base == "complex" for arg in expr.args)
    return f"`{expr.name}` of a complex number" if is_complex and expr.name not in _COMPLEX else ""


def descriptor_words(component: Variable) -> int:
    """The room that gfortran gives to a component that is a pointer or allocatable, else 0."""
    if not component.is_indirect:
        return 0
    return _DESCRIPTOR_WORDS + _DIMENSION_WORDS * len(component.dims) if component.dims else 1


def element_bytes(of: Type) -> int:
    """Its size by the rules of C, or 0 if it has none. Each launch compares this with the host compiler's."""
    return _layout(of)[0]


def _layout(of: Type) -> tuple[int, int]:
    if of.polymorphic or of.base in ("any", "procedure", "c_ptr"):
        return 0, 1
    if of.base == "character":
        return (0 if isinstance(of.length, str) else integer(of.length) or 0), 1
    if not of.derived:
        return of.kind * (1 + (of.base == "complex")), of.kind
    parent = of.derived.parent
    size, widest = _layout(Type("derived", derived=parent)) if parent else (0, 1)
    for component in of.derived.components[len(parent.components) if parent else 0 :]:
        if component.type.polymorphic or component.type.length == ":":
            return 0, 1
        words = descriptor_words(component)
        each, alignment = (8 * words, 8) if words else _layout(component.type)
        if not each or alignment > 8:
            return 0, 1
        size += -size % alignment + each * (1 if words else constant_size(component) or 0)
        widest = max(widest, alignment)
    return size + -size % widest, widest
