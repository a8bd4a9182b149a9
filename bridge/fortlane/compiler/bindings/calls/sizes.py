"""The checks that each array and string fits its dummy. Fortran works the bounds out, in a routine of their own."""

from __future__ import annotations

from collections.abc import Mapping

from fortlane.compiler.bindings.declarations import Declarer, closure, is_explicit, is_open_ended
from fortlane.compiler.bindings.shim import Shim, slot
from fortlane.compiler.bindings.shim_modules import indented
from fortlane.compiler.ir import OFFSET, Attr, Dim, Expr, Invoke, Procedure, ProcedureAttr, Ref, TypeAttr, Variable
from fortlane.compiler.ir.fold import ONE, apply, convert, fold, length_of
from fortlane.compiler.ir.shapes import constant_size
from fortlane.errors import UnsupportedError


def extent(dim: Dim) -> Expr:
    assert dim.lower is not None and dim.upper is not None
    upper, lower, one = (convert(bound, OFFSET) for bound in (dim.upper, dim.lower, ONE))
    return upper if dim.lower == ONE else fold(apply("+", apply("-", upper, lower), one))


class Sizes:
    """Integer expressions of a procedure's dummies, which its shim gets in the array `fl_sizes`.

    Unless `exact`, the slot of an open-ended dummy keeps its real size, for callbacks to see.
    """

    def __init__(self, shim: Shim, procedure: Procedure, exact: bool = False) -> None:
        self.shim, self.procedure, self.exact = shim, procedure, exact
        self.expressions: list[Expr] = []
        self.checks: list[str] = []

    def section(self, expressions: list[Expr]) -> str:
        self.expressions += expressions
        return f"fl_sizes({len(self.expressions) - len(expressions) + 1}:{len(self.expressions)})"

    def require(self, dummy: Variable, index: int) -> None:
        length = dummy.type.length
        if length is not None and not isinstance(length, str) and length_of(dummy.type) is None:
            self.section([length])
            self.checks.append(f"call fl_require_length(fl_slots, {index}_8, fl_sizes({len(self.expressions)}))")
        if is_explicit(dummy) and (extents := [extent(dim) for dim in dummy.dims if not dim.assumed_size]):
            needed = self.section(extents)
            if not self.exact and is_open_ended(self.shim.module.program.scope_of(self.procedure), dummy):
                self.checks.append(
                    f"fl_sizes({len(self.expressions)}) = max(1_8, {slot(index)}%extent({len(extents)}))"
                )
            arguments = f"{index}_8, {len(dummy.dims)}_8, {needed}, {len(dummy.dims) - len(extents)}_8"
            call = f"call fl_require_shape(fl_slots, {arguments})"
            differs = f"any({slot(index)}%extent(1:{len(extents)}) /= {needed})"
            self.checks.append(call if dummy.dims[-1].assumed_size else f"if ({differs}) {call}")

    def require_room(self, result: Variable) -> None:
        """Check a function's result for a size in bytes that would overflow, which gfortran does not."""
        extents = [extent(dim) for dim in result.dims] if is_explicit(result) else []
        if extents and not isinstance(length := result.type.length, str | None):
            extents.append(convert(length, OFFSET))
        if constant_size(result) is None and extents and self._can_declare(extents):
            self.checks.append(f"call fl_require_room({self.section(extents)})")

    def _declarer(self, expressions: list[Expr]) -> Declarer:
        host = self.procedure.module if any(map(_is_private, closure(expressions))) else ""
        return Declarer(self.shim.module.program.scope_of(self.procedure), host)

    def _can_declare(self, expressions: list[Expr]) -> bool:
        """Return whether a shim can work out these expressions. The routine stays available if it cannot."""
        try:
            declarer = self._declarer(expressions)
            for expr in expressions:
                declarer.text(expr)
        except UnsupportedError:
            return False
        return True

    def statements(self, name: str, actuals: Mapping[Variable, str]) -> list[str]:
        """Add the routine `name` that works out the sizes, and return its call and the checks.

        It goes into the user's own module if it needs that module's private names.
        """
        if not self.expressions:
            return []
        module, declarer = self.shim.module, self._declarer(self.expressions)
        declarer.read_only = True
        body = [f"fl_sizes({n}) = {declarer.text(expr)}" for n, expr in enumerate(self.expressions, 1)]
        dummies = [variable for variable in declarer.names if variable.storage == "dummy"]
        sizes = f"fl_sizes({len(self.expressions)})"
        specification = [*declarer.imports.lines, f"integer(8), intent(out) :: {sizes}", *declarer.lines]
        header = f"subroutine {name}({', '.join(['fl_sizes', *(declarer.names[dummy] for dummy in dummies)])})"
        routine = [header, *indented([*specification, *body]), f"end subroutine {name}"]
        if host := declarer.imports.host:
            module.exports.add(host, name, [], routine)
            name = module.imports.name(host, name)
        else:
            module.procedures.append("\n".join(routine))
        self.shim.declare(f"integer(8) :: {sizes}")
        return [f"call {name}({', '.join(['fl_sizes', *(actuals[dummy] for dummy in dummies)])})", *self.checks]


def _is_private(expr: Expr) -> bool:
    if isinstance(expr, Invoke):
        called = expr.procedure
        return called.has(Attr.PRIVATE) if isinstance(called, Variable) else called.has(ProcedureAttr.PRIVATE)
    if not isinstance(expr, Ref):
        return False
    derived = expr.root.type.derived if expr.root.storage == "dummy" else None
    return any(part.has(Attr.PRIVATE) for part in expr.path) or bool(derived and derived.has(TypeAttr.PRIVATE))
