"""The summary of what a procedure reads, writes, calls and points at, taken from its IR."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import compress, repeat

from fortlane.compiler.analysis.call_graph import reachable
from fortlane.compiler.ir import (
    Assign,
    Associate,
    Attr,
    Body,
    Expr,
    Invoke,
    Opaque,
    Output,
    PointerAssign,
    Procedure,
    ProcedureAttr,
    ProcedureName,
    Rebinding,
    Ref,
    Stmt,
    Variable,
    ref,
)
from fortlane.compiler.ir.shapes import in_order_of_need
from fortlane.compiler.ir.walk import (
    designated,
    expressions,
    has_calls,
    loads,
    mentioned,
    references,
    remembered,
    statements,
    subexpressions,
    target_of,
)
from fortlane.errors import UnsupportedError

Written = Mapping[Procedure, frozenset[Variable]]


class Effects:
    """The effects of one procedure's own statements, less those in `skipped`.

    Each fact is worked out when it is first asked for. That lowers the body, and may raise UnsupportedError.
    """

    def __init__(self, procedure: Procedure, skipped: Collection[Stmt] = ()) -> None:
        self.procedure, self._skipped = procedure, skipped
        self.settled: dict[bool, frozenset[Variable]] = {}  # the results of `_written`, by its `has_callbacks`

    @cached_property
    def statements(self) -> list[Stmt]:
        return [stmt for stmt in statements(self.procedure.body or ()) if stmt not in self._skipped]

    @cached_property
    def variables(self) -> list[Variable]:
        """The variables and components that the whole procedure names, in its body or in their declarations."""
        body = self.procedure.body or ()
        named = in_order_of_need((*self.procedure.signature.variables, *mentioned(body)))
        nodes: list[Stmt | Expr] = [*statements(body), *(size for variable in named for size in variable.sizes)]
        return [*named, *{part for node in nodes for found in references(node) for part in found.path[1:]}]

    @cached_property
    def expressions(self) -> list[Expr]:
        """The expressions that it evaluates, which include the bounds and lengths of its variables."""
        sizes = (size for variable in self.variables for size in variable.sizes)
        return [*sizes, *(expr for stmt in self.statements for expr in expressions(stmt))]

    @cached_property
    def accesses(self) -> list[Ref]:
        """The designators whose data it reads or writes."""
        return [found for expr in self.expressions for found in loads(expr)]

    @cached_property
    def calls(self) -> list[Invoke]:
        return [inner for expr in self.expressions for inner in subexpressions(expr) if isinstance(inner, Invoke)]

    @cached_property
    def passed_on(self) -> list[Procedure]:
        """The procedures that it passes as arguments."""
        return [arg.procedure for call in self.calls for arg in call.args if isinstance(arg, ProcedureName)]

    @cached_property
    def opaque(self) -> list[Opaque]:
        return [stmt for stmt in self.statements if isinstance(stmt, Opaque)]

    @cached_property
    def rebindings(self) -> list[Rebinding]:
        return [stmt for stmt in self.statements if isinstance(stmt, Rebinding)]

    @cached_property
    def outputs(self) -> list[Output]:
        return [stmt for stmt in self.statements if isinstance(stmt, Output)]

    @cached_property
    def reassociated(self) -> set[Variable]:
        """The whole pointers and allocatables that it may point elsewhere, allocate or free."""
        from_c = (arg for call in self.calls if call.procedure.name == "c_f_pointer" for arg in call.args)
        objects = (*from_c, *(found for stmt in self.rebindings for found in stmt.objects))
        whole = {found.root for found in objects if isinstance(found, Ref) and len(found.parts) == 1}
        return whole.union(*(stmt.may_reassociate for stmt in self.opaque))

    @cached_property
    def pointed_at(self) -> list[tuple[Variable, Ref | None]]:
        """Each variable whose address it may store, with the pointer that receives it if that is known."""
        pairs: list[tuple[Variable, Ref | None]] = [
            (target, None) for stmt in self.opaque for target in stmt.may_point_at
        ]
        for stmt in self.rebindings:
            if isinstance(stmt, PointerAssign) and stmt.target:
                pairs.append((stmt.target.root, stmt.objects[0]))
        return pairs

    @cached_property
    def _internal(self) -> list[Procedure]:
        """The internal procedures that it may cause to run. They can write their host's variables."""
        hidden = (procedure for stmt in self.opaque for procedure in stmt.procedures if _has_signature(procedure))
        named = (*map(_interface, self.calls), *self.passed_on, *hidden)
        return [procedure for procedure in named if procedure and procedure.has(ProcedureAttr.INTERNAL)]

    @cached_property
    def described_callees(self) -> list[Procedure]:
        """The procedures whose writes `writes` needs."""
        return [*filter(None, map(_interface, self.calls)), *self._internal]

    def writes(self, written: Written, has_callbacks: bool) -> frozenset[Variable]:
        """Return the variables that it may write, given what each of its callees does."""
        found = {variable for stmt in self.statements for variable in _written_by(stmt)}
        found.update(*(written[procedure] for procedure in self._internal))
        for call in self.calls:
            if callee := _interface(call):
                pairs = zip(call.args, callee.signature.dummies, strict=True)
                # The body of an interface tells nothing of the other procedures that share it.
                may_change = written[callee] if callee is call.procedure else _writable(callee)
                changed = [arg for arg, dummy in pairs if dummy in may_change]
            elif has_callbacks and isinstance(call.procedure, Variable) and call.type.base != "any":
                # A Python function that stands for a bare `external` gets its scalars by value.
                changed = [arg for arg in call.args if isinstance(arg, Ref) and (arg.rank or arg.type.derived)]
            else:
                changed = list(call.args)
            found.update(whole.root for whole in map(designated, changed) if whole)
        for stmt in reversed(self.statements):
            if isinstance(stmt, Associate):
                found.update([name.selector.root for name, _ in stmt.names if name in found and name.selector])
        return frozenset(found)


@remembered
def effects_of(procedure: Procedure) -> Effects:
    return Effects(procedure)


def written_dummies(procedure: Procedure) -> frozenset[Variable]:
    """Return the dummies that a call may write. A write to the target of a pointer counts."""
    dummies = frozenset(procedure.signature.dummies)
    return _written(procedure, any(dummy.type.base == "procedure" for dummy in dummies)) & dummies


@remembered
def written_variables(procedure: Procedure) -> frozenset[Variable]:
    """Return the variables that a procedure's own statements may write or have written, its locals included."""
    return written_in(effects_of(procedure))


def written_in(effects: Effects) -> frozenset[Variable]:
    return effects.writes({callee: _written(callee, False) for callee in effects.described_callees}, False)


def _written(procedure: Procedure, has_callbacks: bool) -> frozenset[Variable]:
    """Return what a call may write, of the callee's dummies and, if it is internal, of its host's variables."""

    def is_open(caller: Procedure) -> bool:
        return has_callbacks not in effects_of(caller).settled

    reached = reachable(procedure, lambda p: effects_of(p).described_callees if is_open(p) and _needs_body(p) else ())
    known = {caller: effects_of(caller).settled.get(has_callbacks, frozenset()) for caller in reached}
    pending, before = list(filter(is_open, reversed(known))), None
    while before != known:  # recursion makes cycles, so this goes on until a round finds no more
        before = dict(known)
        for caller in pending:
            known[caller] = _written_given(caller, known, has_callbacks)
    for caller in pending:
        effects_of(caller).settled[has_callbacks] = known[caller]
    return known[procedure]


def _written_given(procedure: Procedure, written: Written, has_callbacks: bool) -> frozenset[Variable]:
    writable = _writable(procedure)
    if not _needs_body(procedure):
        return writable
    certain = {dummy for dummy in writable if "out" in dummy.intent or dummy.has(Attr.IN_NAMELIST, Attr.VOLATILE)}
    found = effects_of(procedure).writes(written, has_callbacks) | certain
    return found - (set(procedure.signature.dummies) - writable)


@remembered
def _writable(procedure: Procedure) -> frozenset[Variable]:
    """Return the dummies whose declarations let a procedure change the actual argument."""
    return frozenset(
        dummy
        for dummy in procedure.signature.dummies
        if dummy.intent != "in" or dummy.has(Attr.POINTER)
        if not dummy.has(Attr.VALUE) and (dummy.type.base != "procedure" or dummy.has(Attr.POINTER))
    )


@remembered
def _needs_body(procedure: Procedure) -> bool:
    """Return whether the intents leave open what a call writes, and there is a body that can tell."""
    if procedure.has(ProcedureAttr.INTERNAL) or any(dummy.intent in ("", "in") for dummy in _writable(procedure)):
        with suppress(UnsupportedError):
            callees = effects_of(procedure).described_callees
            return procedure.body is not None and all(map(_has_signature, callees))
    return False


def _has_signature(procedure: Procedure) -> bool:
    with suppress(UnsupportedError):
        return bool(procedure.signature)
    return False


def _interface(call: Invoke) -> Procedure | None:
    """Return the procedure whose dummies a call's arguments line up with, if one is known."""
    callee = call.procedure if isinstance(call.procedure, Procedure) else call.procedure.type.interface
    return None if callee is None or callee.has(ProcedureAttr.SOURCELESS) else callee


def _written_by(stmt: Stmt) -> Iterator[Variable]:
    if target := target_of(stmt):
        yield target.root
    elif isinstance(stmt, Output):
        yield from stmt.indices
    elif isinstance(stmt, Opaque | Rebinding):
        yield from may_write(stmt)
        # Its address may be taken here, and written through anywhere.
        yield from (dummy for dummy in named_in(stmt) if dummy.storage == "dummy" and dummy.has(Attr.TARGET))


def may_change(body: Body) -> set[Variable]:
    """Return the variables that these statements may write or have written, without looking into their callees."""
    inside = statements(body)
    calls = (expr for stmt in inside for expr in subexpressions(stmt) if isinstance(expr, Invoke))
    passed = filter(None, (designated(arg) for call in calls for arg in call.args))
    return {*(variable for stmt in inside for variable in _written_by(stmt)), *(whole.root for whole in passed)}


def may_reallocate(body: Body) -> set[Variable]:
    """Return the allocatables to which these statements may give other bounds."""
    inside = statements(body)
    wholes: list[object] = [stmt.target for stmt in inside if isinstance(stmt, Assign)]
    wholes += (found for stmt in inside if isinstance(stmt, Rebinding) for found in stmt.objects)
    wholes += (ref(found) for stmt in inside if isinstance(stmt, Opaque) for found in stmt.may_write)
    for call in (expr for stmt in inside for expr in subexpressions(stmt) if isinstance(expr, Invoke)):
        callee = _interface(call)
        takers = [dummy.has(Attr.ALLOCATABLE) for dummy in callee.signature.dummies] if callee else repeat(True)
        wholes += compress(call.args, takers)
    return {whole.root for whole in wholes if isinstance(whole, Ref) and whole == ref(whole.root)}


def named_in(stmt: Stmt) -> Collection[Variable]:
    """Return the variables that a statement names, apart from its bodies."""
    return stmt.mentions if isinstance(stmt, Opaque) else [found.root for found in references(stmt)]


def may_write(stmt: Opaque | Rebinding) -> Collection[Variable]:
    """Return the variables that such a statement may change. The new target of a pointer counts as one."""
    if isinstance(stmt, Opaque):
        return stmt.may_write
    return named_in(stmt) if has_calls(stmt) else [found.root for found in expressions(stmt) if isinstance(found, Ref)]
