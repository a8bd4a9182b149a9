"""Find what LLVM code cannot hold, and leave it to generated Fortran. That is always right, and only slower."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from fortlane.compiler.analysis.polynomial import polynomial
from fortlane.compiler.analysis.roles import always_stops
from fortlane.compiler.gfortran_rules.complex_arithmetic import part_of
from fortlane.compiler.ir import (
    Apply,
    Assign,
    Body,
    Call,
    Const,
    Defer,
    Do,
    Expr,
    Foreign,
    Invoke,
    Output,
    Ref,
    Stmt,
    Stop,
    Type,
    held,
)
from fortlane.compiler.ir.fold import integer
from fortlane.compiler.ir.intrinsics import INTRINSICS, OPERATORS
from fortlane.compiler.ir.shapes import member_offsets
from fortlane.compiler.ir.walk import (
    INQUIRIES,
    expressions,
    map_bodies,
    map_children,
    map_expressions,
    rewrite,
    statements,
)
from fortlane.compiler.lanes.string_tests import string_test
from fortlane.compiler.lanes.target import StaysScalar, Target
from fortlane.errors import Location

# The real functions that the emitter calls in the maths library, and those of the other intrinsics that it has.
LIBRARY = frozenset(
    """sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp log log10 erf erfc gamma log_gamma
    bessel_j0 bessel_j1 bessel_y0 bessel_y1 atan2 hypot""".split()  # noqa: SIM905
)
_NATIVE = {name for name, intrinsic in INTRINSICS.items() if intrinsic.family == "simd"} | (OPERATORS - {"//"})
_NATIVE |= {"nint", "anint", "ibits", "popcnt", "leadz", "trailz", *LIBRARY}
MODEL_NUMBERS = ("huge", "tiny", "epsilon")


def is_holdable(of: Type) -> bool:
    return of.base in ("integer", "real", "logical") and of.kind <= 8


def library_function(expr: Expr) -> str:
    """Return the name of the maths library's function that computes this operation, or nothing."""
    if not isinstance(expr, Apply) or expr.type.base != "real" or not is_holdable(expr.type):
        return ""
    if not all(operand.type == expr.type for operand in expressions(expr)):
        return ""
    return "pow" if expr.name == "**" else expr.name if expr.name in LIBRARY else ""


def complex_part(expr: Expr) -> Ref | None:
    """Return the designator `z%re` or `z%im`, if this takes a part of a complex variable."""
    match expr:
        case Apply("real" | "aimag" as name, (Ref() as whole,)) if whole.type == Type("complex", expr.type.kind):
            return part_of(whole, name == "aimag")
    return None


@dataclass(frozen=True)
class Limits:
    """Tells what the emitter lacks."""

    target: Target

    def why_foreign(self, expr: Expr) -> str:
        """Return why LLVM code cannot hold this one operation, or nothing if it can."""
        if isinstance(expr, Invoke):
            return f"calls `{expr.procedure.name}`"
        if not is_holdable(expr.type):
            return _values_of(expr.type)
        if element := expr if isinstance(expr, Ref) else complex_part(expr):
            return self._why_unreachable(element)
        if test := string_test(expr):
            return self._why_unreachable(test.string)
        if not isinstance(expr, Apply) or expr.name in MODEL_NUMBERS:
            return ""
        if expr.name in INQUIRIES:
            asked, *others = expr.args
            if isinstance(asked, Ref) and _is_whole(asked) and all(not arg or isinstance(arg, Const) for arg in others):
                is_state = expr.type.base == "logical"
                if not is_state or (asked.path[-1].is_indirect if asked.parts[1:] else not asked.root.is_generated):
                    return self._why_unreachable(asked)
            return f"`{expr.name}`"
        if other := next((operand.type for operand in expressions(expr) if not is_holdable(operand.type)), None):
            return _values_of(other)
        if expr.name == "ibits" and not 0 < (integer(expr.args[2]) or 0) < 8 * expr.type.kind:
            return "`ibits` of a length that may be the whole word, for which gfortran's versions differ"
        if _tests_for_overflow(expr):
            return "a test for overflow, which gfortran may fold"
        if expr.name == "**" and not library_function(expr):
            exponent = expressions(expr)[1]
            is_long = exponent.type.kind == 8 or isinstance(exponent, Const)
            return "this power" if expr.type.base == "real" and is_long else ""
        is_mixed = expr.name in LIBRARY and not library_function(expr)
        return "" if expr.name in _NATIVE and not is_mixed else f"`{expr.name}`"

    def _why_unreachable(self, element: Ref) -> str:
        is_packed = self.target.is_packed and not element.root.is_given  # the run time's own types never are
        for owner, member in pairwise(element.path):
            if (derived := owner.type.derived) and (is_packed or member not in member_offsets(owner.type)):
                return f"the layout of `{derived.name}`"
        return ""

    def hoisted(self, body: Body) -> Body:
        """Return a body in which each statement is either a Foreign, or free of what LLVM code cannot hold."""
        result: list[Stmt] = []
        for place, stmt in enumerate(body):
            if any(isinstance(inner, Output | Stop) for inner in statements([stmt])) and always_stops(body[place:]):
                return (*result, Foreign(stmt.at, body[place:], "output or `stop`"))
            if isinstance(stmt, Foreign):
                result.append(stmt)
            elif reason := self._why_whole(stmt):
                result.append(Foreign(stmt.at, (stmt,), reason))
            else:
                changed = map_expressions(stmt, partial(self._native, at=stmt.at, before=result))
                result.append(map_bodies(changed, self.hoisted))
        return tuple(result)

    def _why_whole(self, stmt: Stmt) -> str:
        """Return why a whole statement is foreign, or nothing."""
        if isinstance(stmt, Assign):
            return self.why_foreign(stmt.target) or (
                "" if is_holdable(stmt.value.type) else self.why_foreign(stmt.value)
            )
        if isinstance(stmt, Do) and not is_holdable(stmt.index.type):
            raise StaysScalar(f"the index `{stmt.index.name}` has over 64 bits")
        reasons: dict[type, str] = {Call: "a call", Defer: "an append", Output: "output or `stop`"}
        return reasons.get(type(stmt), "")

    def _native(self, expr: Expr, at: Location, before: list[Stmt]) -> Expr:
        if reason := self.why_foreign(expr):
            steps: list[Stmt] = []
            value = held(steps, at, "value", expr)
            before += steps[0], Foreign(at, (steps[1],), reason)
            return value
        inner = partial(self._native, at=at, before=before)
        if test := string_test(expr):
            string = map_children(test.string, inner)
            return rewrite(expr, lambda part: string if part == test.string else part)
        if isinstance(expr, Apply) and (expr.name in (*INQUIRIES, *MODEL_NUMBERS) or complex_part(expr)):
            return map_children(
                expr, lambda operand: map_children(operand, inner) if isinstance(operand, Ref) else operand
            )
        return map_children(expr, inner)


def _tests_for_overflow(test: Apply) -> bool:
    """Return whether it orders two integers that differ by a constant, as in `i + 1 > i`."""
    if test.name not in ("<", "<=", ">", ">=") or any(side.type.base != "integer" for side in expressions(test)):
        return False
    left, right = map(polynomial, expressions(test))
    return bool(left.atoms and (left - right).constant)


def _is_whole(array: Ref) -> bool:
    return not array.parts[-1].subscripts and array.rank == len(array.path[-1].dims)


def _values_of(of: Type) -> str:
    return {"real": "extended precision", "character": "strings"}.get(of.base, f"{of.base} values of this kind or use")
