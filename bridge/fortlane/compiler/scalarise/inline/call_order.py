"""Functions that change what the rest of their statement uses, as in `atan2(ran(seed), ran(seed))`.

Fortran leaves the order of such calls to the compiler. Inlining runs them from left to right, so that must be
gfortran's order too. It makes a call in place, or ahead of the statement for an operand that it uses twice.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Literal

from fortlane.compiler.analysis.accesses import Accesses
from fortlane.compiler.analysis.accumulation import accumulation, are_distinct, same_element
from fortlane.compiler.gfortran_rules.powers import value_of
from fortlane.compiler.ir import Apply, Assign, Attr, Expr, Invoke, Procedure, ProcedureAttr, Ref, Stmt
from fortlane.compiler.ir.fold import integer
from fortlane.compiler.ir.intrinsics import COMPARISONS, CONNECTIVES, is_elemental
from fortlane.compiler.ir.walk import declared, expressions, find_all, has_calls, is_constant, loads, subexpressions
from fortlane.compiler.scalarise.arrays.values import ArrayValue, Value
from fortlane.compiler.scalarise.builder import Builder
from fortlane.errors import UnsafeKernelError

Timing = Literal["in place", "ahead", "unknown"]
_FROM_THE_LEFT = ("+", "-", "*", "/", *COMPARISONS)
_IN_PLACE = (*_FROM_THE_LEFT, "neg", "()", "real", "abs", "sqrt", "log", "log10", "exp", "sin", "cos", "tan", "acos")
_WHOLE = ("sum", "product", "dot_product", "matmul", "norm2")
_REMEDY = "Call each such function in an assignment of its own, and use the variables here."


@dataclass(frozen=True)
class Evaluation:
    """One operand as inlining has evaluated it."""

    source: Expr
    value: Value
    effects: Sequence[Stmt]  # the statements that had to run to give `source` its value

    @property
    def changed(self) -> list[Ref]:
        """What its calls write, other than their own locals."""
        own = declared(self.effects)
        return [stmt.target for stmt in find_all(self.effects, Assign) if stmt.target.root not in own]


def evaluated(out: Builder, source: Expr, evaluate: Callable[[Expr], Value]) -> Evaluation:
    start = len(out.emitted)
    value = evaluate(source)
    return Evaluation(source, value, out.emitted[start:])


def check_order(out: Builder, operands: Sequence[Evaluation], operation: str = "") -> None:
    """Refuse operands of which one changes what another reads, unless gfortran evaluates them from the left too."""
    if not any(operand.effects and operand.changed for operand in operands):
        return
    sources = [operand.source for operand in operands]
    is_ordered = operation in _FROM_THE_LEFT and _runs_from_the_left(operation, *sources)
    for one, other in permutations(operands, 2):
        if not (changed := one.changed):
            continue
        direct = () if isinstance(other.value, ArrayValue) else loads(other.value)
        direct = direct[1:] if operation == "=" and other is operands[-1] else direct
        for read in (*direct, *(() if is_ordered else _read_first(other.effects, changed))):
            if any(element.path == read.path and not are_distinct(element, read) for element in changed):
                what = "draws a random number" if read.root.has(Attr.DRAW_COUNTER) else f"changes `{read.root.name}`"
                cause = f"a function here {what}, so the result depends on the order in which the compiler works."
                raise UnsafeKernelError(cause, out.at, _REMEDY)


def check_unchanging(out: Builder, operand: Evaluation, place: str) -> None:
    """Refuse a function with side effects where gfortran may call it twice, or not at all."""
    if operand.effects and operand.changed:
        cause = f"a function in {place} changes a variable, and gfortran may call it more than once, or not at all."
        raise UnsafeKernelError(cause, out.at, _REMEDY)


def check_called_once(out: Builder, call: Apply, operands: Sequence[Evaluation | None]) -> None:
    """Allow side effects only in the operands that gfortran is known to evaluate exactly once."""
    if call.name in _WHOLE:
        is_once = not any(operands[2:])  # a mask skips elements
    elif call.name == "**":
        is_once = not is_constant(expressions(call)[0])
    else:
        is_once = is_elemental(call.name) and not _repeats_operands(call)
    for operand in filter(None, () if is_once else operands):
        check_unchanging(out, operand, f"this `{call.name}`")


def _repeats_operands(call: Apply) -> bool:
    bases = {operand.type.base for operand in expressions(call)}
    return call.name in ("modulo", "merge") or "character" in bases or (call.name == "cmplx" and "complex" in bases)


def check_skipped(out: Builder, operand: Evaluation, operation: str) -> None:
    """Refuse an operand of `.and.`, `.or.` or `merge` with side effects, unless gfortran is sure to skip it too."""
    if operand.changed and not (out.short_circuits and operation != "merge" and _is_called_in_place(operand.source)):
        how = "" if out.short_circuits or operation == "merge" else ", without -ffrontend-optimize,"
        what = f"a function with side effects in this `{operation}`{how}"
        raise out.refuse(what, "Call it in a statement of its own.")


def _is_called_in_place(expr: Expr) -> bool:
    """Return whether its calls need no statements ahead of the expression, as arrays, strings and nested calls do."""
    if not has_calls(expr):
        return True
    if isinstance(expr, Invoke):
        is_plain = all(
            not has_calls(arg) and (not arg.rank or (isinstance(arg, Ref) and not arg.parts[-1].subscripts))
            for arg in expressions(expr)
        )
        return is_plain and not expr.rank and expr.type.base in ("integer", "real", "logical")
    is_open = isinstance(expr, Apply) and expr.name in (*_IN_PLACE, *CONNECTIVES, ".not.")
    return is_open and all(map(_is_called_in_place, expressions(expr)))


def _read_first(body: Sequence[Stmt], among: Sequence[Ref]) -> list[Ref]:
    """Return the upward-exposed reads of these variables, except by integer counting, whose order does not matter."""
    found = Accesses(tuple(body), {element.root for element in among}).by_path.values()
    stale = (access for accesses in found for access in accesses if access.is_exposed)
    return [access.ref for access in stale if not _counts(access.stmt, access.ref)]


def _counts(stmt: Stmt, read: Ref) -> bool:
    own = isinstance(stmt, Assign) and same_element(read, stmt.target)
    return own and read.type.base == "integer" and accumulation(stmt) is not None


def _runs_from_the_left(operation: str, left: Expr, right: Expr) -> bool:
    if {left.type.base, right.type.base} != {"real"} or left.rank or right.rank:
        return False
    # -a + b becomes b - a, and so does -a - (-b).
    may_swap = operation not in ("*", "/") and any(map(_may_be_negative, _factors(left)))
    may_swap = may_swap and (operation != "-" or any(map(_may_be_negative, subexpressions(right))))
    return (_timings(right) <= {"in place"} and not may_swap) or _timings(left) <= {"ahead"}


def _may_be_negative(expr: Expr) -> bool:
    """Return whether gfortran's folding may see a minus sign on an expression."""
    if is_constant(expr):
        return (value_of(expr) or -1) < 0
    return isinstance(expr, Apply) and expr.name == "neg"


def _factors(expr: Expr) -> list[Expr]:
    inner = expressions(expr) if isinstance(expr, Apply) and expr.name in ("*", "/", "()", "real") else ()
    return [expr, *(factor for operand in inner for factor in _factors(operand))]


def _timings(expr: Expr) -> set[Timing]:
    """Return when gfortran makes the calls in an expression."""
    if not has_calls(expr):
        return set()
    inner = {timing for operand in expressions(expr) for timing in _timings(operand)}
    if isinstance(expr, Invoke):
        expanded = isinstance(expr.procedure, Procedure) and expr.procedure.has(ProcedureAttr.STATEMENT_FUNCTION)
        return {"unknown"} if inner or expanded or expr.rank or expr.type.derived else {"in place"}
    if isinstance(expr, Apply) and expr.type.base == "real":
        if expr.name in _IN_PLACE:
            return inner
        if expr.name == "**" and integer(expr.args[1]) == 2:
            return {"ahead"}
    return {"unknown"}
