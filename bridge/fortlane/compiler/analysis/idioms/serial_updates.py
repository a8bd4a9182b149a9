"""Updates whose order matters, but on which nothing else in the loop depends. They run later, in the serial order.

They are an extreme with the values that go with it, as in `if (x > top) then; top = x; best = i; end if`, and the
reductions that threads cannot share with the serial bits, such as a product.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from fortlane.compiler.analysis.accesses import Access
from fortlane.compiler.analysis.accumulation import accumulation, mentions, same_element
from fortlane.compiler.analysis.dependence import Dependence
from fortlane.compiler.analysis.symbolic.values import implied
from fortlane.compiler.ir import FALSE, Apply, Assign, Body, Do, Expr, If, Path, Ref, Stmt, Variable
from fortlane.compiler.ir.walk import (
    bodies,
    expressions,
    find_all,
    reads,
    statements,
    subexpressions,
    target_of,
    variables,
    written,
)

_CHAINS = (("*", "/"), ("ieor",), (".neqv.", ".eqv."), ("max", "int", "real"), ("min", "int", "real"))
_ORDERS = ("<", "<=", ">", ">=")


def dependent(body: Body, serial: Collection[Variable]) -> Iterator[Stmt]:
    """Yield the outermost statements that read or write any of these variables."""
    for stmt in body:
        target = target_of(stmt)
        if (target and target.root in serial) or not reads(stmt).isdisjoint(serial):
            yield stmt
        else:
            for inner in bodies(stmt):
                yield from dependent(inner, serial)


def serial_updates(
    loop: Do, found: Mapping[Path, Sequence[Access]], dependence: Dependence, has_promise: Callable[[Path], bool]
) -> set[Variable]:
    """Return the variables of such updates, but none that a promise may let run in parallel."""

    def is_shared(variable: Variable) -> bool:
        return not has_promise((variable,)) and dependence.independence(found[variable,])[0] == FALSE

    serial: set[Variable] = set()
    for (variable, *members), accesses in found.items():
        uses = {access.stmt for access in accesses}
        stores = [access.stmt for access in accesses if access.is_write]
        if members or not stores or all(map(accumulation, uses)) or not any(access.is_exposed for access in accesses):
            continue
        if all(map(_is_chained, uses)) and uses == set(stores) and is_shared(variable):
            serial.add(variable)
        elif all(_keeps_extreme(store, loop.body) for store in stores) and is_shared(variable):
            group, deferred = {variable}, list[Stmt]()
            while deferred != (deferred := list(dependent(loop.body, group))):
                group |= written(deferred)
            are_shared = all(
                is_shared(other) if (other,) in found else other.is_scratch and not other.dims for other in group
            )
            serial |= group if are_shared and all(map(_is_choice, deferred)) else set()
    return serial


def _is_chained(stmt: Stmt) -> bool:
    """Return whether a statement only combines its target with other operands, by one kind of operation."""

    def holds(expr: Expr, target: Ref, operations: tuple[str, ...]) -> bool:
        if not isinstance(expr, Apply) or expr.name not in (*operations, "()"):
            return same_element(expr, target)
        own = [operand for operand in expressions(expr) if mentions(operand, target)]
        return len(own) == 1 and (expr.name != "/" or own[0] is expr.args[0]) and holds(own[0], target, operations)

    return isinstance(stmt, Assign) and any(holds(stmt.value, stmt.target, operations) for operations in _CHAINS)


def _keeps_extreme(store: Stmt, body: Body) -> bool:
    """Return whether a store takes a minimum or a maximum, or stands under a comparison of its target and its value."""
    if not isinstance(store, Assign):
        return False
    if update := accumulation(store):
        return update.operation in ("min", "max")
    needed = variables(store.value)
    if isinstance(store.value, Ref) and store.value.root.is_scratch:  # as the members of a constructor are
        sources = [stmt.value for stmt in find_all(body, Assign) if stmt.target == store.value]
        return _is_compared(store, needed, body) or (
            len(sources) == 1 and _is_compared(store, variables(*sources), body)
        )
    return _is_compared(store, needed, body)


def _is_compared(store: Assign, needed: frozenset[Variable], body: Body) -> bool:
    """Return whether a test around a store compares its target with a value that needs these variables."""
    own = store.target.root
    if not needed or own in needed:
        return False
    tests = (branch.test for branch in find_all(body, If) if own in reads(branch) and store in statements([branch]))
    parts = (part for test in tests for part in subexpressions(test))
    return any(isinstance(part, Apply) and part.name in _ORDERS and variables(part) >= needed | {own} for part in parts)


def _is_choice(stmt: Stmt) -> bool:
    """Return whether a statement only tests an extreme or updates it, as opposed to computing with it."""
    if not isinstance(stmt, Assign):
        return isinstance(stmt, If)
    update, value = accumulation(stmt), stmt.value
    if isinstance(value, Apply) and value.name == "merge":
        return any(same_element(operand, stmt.target) for operand in value.args)
    return update.operation in ("min", "max") if update else value.type.base == "logical"


def prefilters(deferred: Sequence[Stmt], serial: Collection[Variable]) -> dict[Stmt, Expr]:
    """Return, for the branches that keep an extreme, a test without which they need not be logged.

    An extreme only improves, and an iteration can only see values that it had at earlier points of the serial order.
    So a candidate that loses to any of those would lose in its turn too.
    """
    found = {stmt: _improvement(stmt, serial) for stmt in deferred}

    def only_improves(extreme: Variable, way: object) -> bool:
        return all(found[stmt] == (extreme, way) for stmt in deferred if extreme in written([stmt]))

    return {stmt: stmt.test for stmt, how in found.items() if how and isinstance(stmt, If) and only_improves(*how)}


def _improvement(stmt: Stmt, serial: Collection[Variable]) -> tuple[Variable, object] | None:
    """Return the extreme that a branch improves, and what says in which way."""
    if not isinstance(stmt, If) or stmt.otherwise:
        return None
    conjuncts = [(part, outcome) for part, outcome in implied(stmt.test, True) if not _is_compound(part, outcome)]
    match [pair for pair in conjuncts if not variables(pair[0]).isdisjoint(serial)]:
        case [(Apply(name, (left, right)), True)] if name in _ORDERS and left and right:
            is_new_first = variables(left).isdisjoint(serial)
            new, old = (left, right) if is_new_first else (right, left)
        case _:
            return None
    magnitudes = [side.args[0] for side in (new, old) if isinstance(side, Apply) and side.name == "abs"]
    value, extreme = magnitudes if len(magnitudes) == 2 else (new, old)
    if not value or not isinstance(extreme, Ref) or not variables(value, *extreme.indices).isdisjoint(serial):
        return None
    # Another thread may store it meanwhile, so it must be loaded whole.
    is_whole = extreme.type == value.type and extreme.type.base in ("integer", "real") and extreme.type.kind <= 8
    match [inner for inner in statements(stmt.then) if extreme.root in written([inner])]:
        case [Assign() as store] if is_whole and (store.target, store.value) == (extreme, value):
            return extreme.root, (name.startswith(">") == is_new_first, len(magnitudes) == 2)
    return None


def _is_compound(test: Expr, outcome: bool) -> bool:
    return len(list(implied(test, outcome))) > 1
