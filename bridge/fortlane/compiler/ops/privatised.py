"""The variables that OpenMP constructs make private. An op makes no copies, so it must restore their values."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from fortlane.compiler.analysis.effects import may_write, named_in
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.read.directives import Construct, constructs, loop_ends
from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.ir import (
    Allocate,
    Apply,
    Assign,
    Attr,
    Deallocate,
    Do,
    Expr,
    If,
    Invoke,
    Opaque,
    Procedure,
    ProcedureAttr,
    Rebinding,
    Ref,
    Stmt,
    Variable,
)
from fortlane.compiler.ir.shapes import has_unknown_size
from fortlane.compiler.ir.walk import designated, expressions, reads, statements, subexpressions, target_of, written
from fortlane.compiler.ops.afterwards import host_variables, outlives_its_routine, read_elsewhere
from fortlane.errors import UnsafeKernelError

_OWN_VARIABLE = "Use a local variable of its own in the construct."
_OPERATIONS = {"+": ("+", "-"), "-": ("+", "-"), "*": ("*", "/")}  # of each arithmetic reduction


def restore_privatised(dropped: Iterable[Construct], loop: Statement, scope: Scope, copies: Copies) -> None:
    """Give each private variable its old value back after a construct whose directives are dropped."""
    unit, ends = scope.unit, loop_ends(scope.unit)
    for construct in dropped:
        kept, inside = _needed_afterwards(construct, scope), construct.statements(unit)
        _check_reductions(construct, scope)
        if not kept:
            continue
        shares_its_end = any(end is inside[-1] and start not in inside for start, end in ends.items())
        is_in_loop = loop.first < construct.lines.start <= ends[loop].last
        for variable in kept:
            is_plain = variable.type.base in ("integer", "real", "complex", "logical") and not variable.is_indirect
            if is_in_loop or shares_its_end or not is_plain or has_unknown_size(variable):
                raise _refusal(variable, construct, scope)
        olds = {f"fl_old_{construct.lines.start}_{place}": variable for place, variable in enumerate(kept)}
        saves = (f"{old} => ({_inverse(variable)}{variable.name})" for old, variable in olds.items())
        restores = (f"{variable.name} = {_inverse(variable)}{old}" for old, variable in olds.items())
        copies.enclose(inside, [f"associate ({', '.join(saves)})"], [*restores, "end associate"])


def _inverse(variable: Variable) -> str:
    """Return an operator that undoes itself, for an array. From gfortran 13 on, brackets alone make no copy."""
    return "" if not variable.dims else ".not. " if variable.type.base == "logical" else "-"


def check_privatised(callees: Iterable[Procedure], program: Program) -> None:
    """Refuse an inlined procedure that needs a variable as it was before one of its constructs."""
    for procedure in callees:
        if procedure.resolve_body and not procedure.has(ProcedureAttr.STATEMENT_FUNCTION):
            scope = program.scope_of(procedure)
            for construct in constructs(scope.unit):
                _check_reductions(construct, scope)
                for variable in _needed_afterwards(construct, scope):
                    raise _refusal(variable, construct, scope)


def _refusal(variable: Variable, construct: Construct, scope: Scope) -> UnsafeKernelError:
    cause = f"`{variable.name}` is private in this construct, and its value from before that may be needed afterwards."
    return UnsafeKernelError(cause, scope.unit.source.lines[construct.lines.start], _OWN_VARIABLE)


def statements_within(construct: Construct, scope: Scope) -> list[Stmt]:
    places = {statement.at for statement in construct.statements(scope.unit)}
    return [stmt for stmt in statements(scope.program.procedure(scope.unit).body or ()) if stmt.at in places]


def changed_within(inside: Sequence[Stmt]) -> set[Variable]:
    others = (may_write(stmt) for stmt in inside if isinstance(stmt, Opaque | Rebinding))
    return written(inside).union(_passed(inside), *others)


def _needed_afterwards(construct: Construct, scope: Scope) -> list[Variable]:
    """Return the private variables that a construct may change, and that something outside it may read."""
    inside = statements_within(construct, scope)
    changed = changed_within(inside)
    loops = [stmt.index for stmt in inside if isinstance(stmt, Do)]
    if construct.is_simd:
        loops = loops[construct.depth :]  # the indices of its own loops keep their last values
    elif not construct.starts_threads:
        loops = loops[: construct.depth]
    site = scope.at(next(iter(construct.statements(scope.unit)), scope.unit.header))
    private = [
        variable
        for variable in changed
        if variable in loops or construct.may_privatise(variable.name, variable.owner)
        if not construct.keeps(variable.name, variable.owner) and variable.intent != "in" and not variable.is_parameter
        if site.lookup(variable.name) is variable
    ]
    procedure = scope.program.procedure(scope.unit)
    # To allocate or free an array needs none of its values, as long as the construct leaves it allocated as it was.
    is_steady = not any(isinstance(stmt, Opaque | Rebinding) and {*may_write(stmt)} & {*private} for stmt in inside)
    sizing = [stmt for stmt in statements(procedure.body or ()) if is_steady and _only_sizes(stmt, private)]
    needed = read_elsewhere(procedure, scope, [*inside, *sizing]) if private else set()
    hosts = host_variables(scope)
    kept = (
        variable for variable in private if variable in needed or outlives_its_routine(variable) or variable in hosts
    )
    return sorted(kept, key=lambda variable: variable.name)


def _only_sizes(stmt: Stmt, private: Sequence[Variable]) -> bool:
    """Return whether a statement allocates or frees arrays, with bounds that need no private variable."""
    if not isinstance(stmt, Allocate | Deallocate) or not stmt.is_simple:
        return False
    arrays = {changed.root for changed in stmt.objects if changed.root.has(Attr.ALLOCATABLE)}
    return (set(named_in(stmt)) - arrays).isdisjoint(private)


def _check_reductions(construct: Construct, scope: Scope) -> None:
    """Refuse any use of a reduction variable but to combine terms with it. Without copies, it has its old value too."""
    operators = construct.reductions
    inside = statements_within(construct, scope) if operators else []
    tested = set(statements(stmt for stmt in inside if isinstance(stmt, If)))
    looped = set(statements(inner for stmt in inside if isinstance(stmt, Do) for inner in stmt.body))
    for stmt in inside:
        target = target_of(stmt)
        is_other = isinstance(stmt, Opaque | Rebinding)
        used = {*(named_in(stmt) if is_other else reads(stmt)), *([target.root] if target else [])}
        reduced = (variable for variable in used if variable.name in operators)
        for variable in sorted(reduced, key=lambda variable: variable.name):
            operator = operators[variable.name]
            if target and target.root is variable and isinstance(stmt, Assign):
                is_right = _combines(stmt.value, target, _OPERATIONS.get(operator, (operator,)))
            else:
                # In a loop, a callee may add to it. The loop's own analysis sees what the callee does.
                is_right = stmt in looped and (variable in _passed([stmt]) or is_other)
            # Under a test it may keep an extreme or set a flag, as in `if (x > top) top = x`.
            if not is_right and not (stmt in tested and operator not in _OPERATIONS):
                cause = f"this uses a thread's own copy of `{variable.name}` for more than its reduction."
                remedy = "Move this out of the construct, or list the routine as a ROUTINE."
                raise UnsafeKernelError(cause, stmt.at, remedy)


def _combines(value: Expr, target: Ref, operations: tuple[str, ...]) -> bool:
    """Return whether a value is the target, combined with other operands by these operations alone."""
    if not isinstance(value, Apply) or value.name not in (*operations, "()", "real", "int", "cmplx"):
        return value == target
    operands = expressions(value)[:1] if value.name in ("-", "/") else expressions(value)
    return any(_combines(operand, target, operations) for operand in operands)


def _passed(body: Iterable[Stmt]) -> set[Variable]:
    """Return the variables that these statements pass to procedures."""
    calls = (part for stmt in body for part in subexpressions(stmt) if isinstance(part, Invoke))
    return {whole.root for call in calls for actual in call.args if (whole := designated(actual))}
