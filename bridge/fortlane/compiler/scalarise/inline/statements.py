"""Lower source statements to scalar ones."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import assert_never

from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import (
    Array,
    Assign,
    Associate,
    Attr,
    Block,
    Body,
    Builtin,
    Call,
    Const,
    Declare,
    Do,
    Exit,
    Expr,
    If,
    ImpliedDo,
    Invoke,
    Label,
    Opaque,
    Output,
    Procedure,
    Rebinding,
    Ref,
    Repeat,
    Stmt,
    Stop,
    Type,
    Variable,
    Where,
    is_builtin,
    ref,
)
from fortlane.compiler.ir.fold import all_of, convert, negation
from fortlane.compiler.ir.shapes import in_order_of_need
from fortlane.compiler.ir.statements import SourceStmt
from fortlane.compiler.ir.walk import (
    bodies,
    escapes,
    find_all,
    has_calls,
    live_part,
    mentioned,
    statements,
    subexpressions,
)
from fortlane.compiler.obstacles import first_only
from fortlane.compiler.scalarise.arrays.joins import joining
from fortlane.compiler.scalarise.arrays.stores import copied, store
from fortlane.compiler.scalarise.arrays.transformational import check_products, spelt_out
from fortlane.compiler.scalarise.arrays.values import ArrayValue, Position, Value, whole_value
from fortlane.compiler.scalarise.builder import Builder
from fortlane.compiler.scalarise.gaps import Gaps
from fortlane.compiler.scalarise.inline.allocated_shapes import AllocatedShapes
from fortlane.compiler.scalarise.inline.arguments import create_local, evaluate_actual
from fortlane.compiler.scalarise.inline.assignments import assign, assign_masked
from fortlane.compiler.scalarise.inline.cold import ColdCode, Tail
from fortlane.compiler.scalarise.inline.constructors import construct
from fortlane.compiler.scalarise.inline.environment import Environment
from fortlane.compiler.scalarise.inline.expressions import Values
from fortlane.compiler.scalarise.inline.locals import local_or_unbound
from fortlane.compiler.scalarise.inline.overlaps import check_overlaps
from fortlane.compiler.scalarise.inline.rebinding import rebind, rebound_in
from fortlane.compiler.scalarise.inline.saved import check_no_preset_is_read
from fortlane.compiler.scalarise.inline.statics import Statics
from fortlane.compiler.scalarise.inline.switches import Switches
from fortlane.errors import LimitError, Location, UnsafeKernelError, UnsupportedError


class StatementInliner(ABC):
    """Lowers statements. Variables of the loop's own routine, modules and COMMON stay; all others become scratch."""

    def __init__(self, program: Program, entry: Entry) -> None:
        self.program, self.entry = program, entry
        dialect = program.dialect_of(program.kernel_of(entry))  # ops/flags.py checks those of the callees
        self.presets_locals = any(known.presets_locals for known in program.dialects)
        self.out = Builder(entry.at, dialect.short_circuits)
        self.statics = Statics(program)
        self.guess = cache(AllocatedShapes(program).with_guessed_bounds)  # variables compare by identity
        self.switches = Switches(self.out, entry)
        self.hidden_powers: set[Location] = set()
        self._rebindable: list[Environment] = []  # by each procedure that is being inlined
        self._gaps = Gaps(self.out)
        self._labels: dict[Label, Label] = {}
        self._cold: ColdCode | None = None
        self.reached: dict[Procedure, None] = {}  # the procedures that have been called, in order
        self.top = Values(
            self.out,
            {},
            self._outside,
            self._invoke,
            construct,
            self.guess,
            dialect.optimises_for_speed,
        )

    def lower(self, body: Body, names: Environment | None = None) -> Body:
        """Return a body as scalar statements, with all calls inlined. `names` binds some of its variables."""
        for variable in mentioned(body):
            if variable.storage == "common":
                self.statics.shared(variable)  # so that the routine's own names are the ones that are kept
        self._rebindable.append(rebound_in(body))
        self._cold = ColdCode(self.out, body, self._rebindable[0])
        try:
            lowered = self._body(body, self.top.within({**self._rebindable[0], **(names or {})}))
        except UnsupportedError as error:
            self.out.at = error.at or self.out.at
            raise self.out.refuse(error.cause) from None
        self._check_strings(lowered)
        parts = ((stmt.at, expr) for stmt in statements(lowered) for expr in subexpressions(stmt))
        self.hidden_powers.update(at for at, expr in parts if is_builtin(expr, Builtin.HIDDEN))
        return lowered

    def is_compiled(self, stmt: Stmt) -> bool:
        """Return whether a statement of the loop's own routine has not been left to the original."""
        return self._cold is None or stmt not in self._cold.left

    def _check_strings(self, body: Body) -> None:
        changed = {stmt.target.path for stmt in find_all(body, Assign)}
        for at, string in self.out.unwritten:
            if string.path in changed:
                self.out.at = at
                raise self.out.refuse(f"a copy of `{string.path[-1].name}`, whose length is not a constant,")

    def _outside(self, variable: Variable) -> Value:
        if variable.has(Attr.VOLATILE):
            raise self.out.refuse(f"the volatile variable `{variable.name}`")
        if variable.is_parameter and variable.initial is None:
            raise self.out.refuse(f"the value of the constant `{variable.name}`")
        if variable.is_parameter and variable.type.derived and variable.initial:
            value = create_local(self.top, replace(variable, attributes=frozenset()))
            store(self.out, value, self.top.value(variable.initial))
            return value
        return whole_value(ref(self.statics.shared(variable) if variable.storage == "common" else self.guess(variable)))

    def _body(self, body: Body, values: Values, is_branch: bool = False) -> Body:
        """Return a lowered body. In a branch, or after a jump, what cannot be compiled becomes a side exit."""
        block_locals: list[object] = []
        body, tail, seen = live_part(body), None, 0
        self.out.allocatables.start_body()
        with self.out.collecting() as emitted:
            for place, stmt in enumerate(body):
                if self._cold and (escapes(emitted[seen:]) or (is_branch and not place)):
                    tail = self._tail(body[place:], values)
                seen = len(emitted)
                self.out.at, self.out.frozen = stmt.at, {}
                unsure = rebound_in([stmt]) if bodies(stmt) else {}
                if unsure and isinstance(stmt, Do | Repeat):
                    values = values.within(unsure)
                try:
                    with first_only() if tail else nullcontext(), joining(self.out, stmt):
                        check_products(self.out, stmt)
                        values = self._statement(stmt, values) or values
                except (UnsafeKernelError, UnsupportedError) as error:
                    if tail and self._cold and self._cold.can_leave(tail):
                        emitted[tail.emitted :] = [self._cold.leave(tail, error)]
                        self._labels = dict(tail.labels)
                        break
                    # This raises it again, unless a report is being made. `first_only()` makes sure that it does.
                    self._gaps.leave(error, stmt, values.names, partial(self._body, values=values))
                    continue
                values = values.within(unsure) if unsure else values
                if isinstance(stmt, Declare) and self.presets_locals:
                    block_locals += [values.names[variable] for variable in stmt.variables]
            if tail and self._cold and (refusal := self._cold.shutdown(tail, emitted[tail.emitted :])):
                emitted[tail.emitted :] = [self._cold.leave(tail, refusal)]
                self._labels = dict(tail.labels)
            if not emitted or not isinstance(emitted[-1], Exit | Stop):
                self.out.allocatables.reach_end()
        check_no_preset_is_read(block_locals, emitted)
        return tuple(emitted)

    def _tail(self, source: Body, values: Values) -> Tail:
        known = len(self.reached)

        def forget() -> None:
            for procedure in list(self.reached)[known:]:
                if not self._must_keep(procedure):
                    del self.reached[procedure]

        return Tail(source, values.names, dict(self._labels), len(self.out.emitted), self.out.size, forget)

    @abstractmethod
    def _must_keep(self, procedure: Procedure) -> bool:
        """Return whether the original needs its patch of a procedure, even if only a side exit calls it."""

    def _statement(self, stmt: Stmt, values: Values) -> Values | None:
        """Emit one statement. Return the names for the statements that follow, if it adds any."""
        out, at = self.out, self.out.at
        assert isinstance(stmt, SourceStmt)
        match stmt:
            case Assign():
                assign(stmt, values)
            case If():
                test = self._test(stmt, values)
                if isinstance(test, Const):
                    out.emitted += self._body(stmt.then if test.value else stmt.otherwise, values)
                else:
                    out.emit(
                        If(at, test, self._body(stmt.then, values, True), self._body(stmt.otherwise, values, True))
                    )
            case Do():
                self._loop(stmt, values)
            case Repeat():
                out.emit(Repeat(at, self._body(stmt.body, values)))
            case Block():
                outer, label = dict(self._labels), Label(stmt.label.name)
                self._labels[stmt.label] = label
                out.emit(Block(at, label, self._body(stmt.body, values)))
                self._labels = outer
            case Exit():
                out.emit(Exit(at, self._labels.get(stmt.label, stmt.label)))
                out.allocatables.reach_end(stmt.label)
            case Call():
                self._invoke(stmt.invoke, values)
            case Where():
                self._where(stmt, values, None)
            case Associate():
                bound = {name: evaluate_actual(values, value, name) for name, value in stmt.names}
                out.emitted += self._body(stmt.body, values.within(bound))
            case Declare():
                return self._declare(stmt, values)
            case Output():
                unit, layout = (expr and values.scalar(expr) for expr in (stmt.unit, stmt.format))
                items = tuple(expr for item in stmt.items for expr in self._printed(item, values))
                out.emit(Output(at, unit, layout, items, stmt.advance and values.scalar(stmt.advance), stmt.indices))
            case Stop():
                out.emit(Stop(at, stmt.code and values.scalar(stmt.code), stmt.error))
            case Rebinding():
                return values.within(rebind(stmt, values, self._rebindable[-1]))
            case Opaque():
                if stmt.is_too_large:
                    raise LimitError(*out.refuse(stmt.reason, "Split it into several statements.").args)
                if not (stmt.is_flush or stmt.is_entry or stmt.opens_guards):
                    raise out.refuse(stmt.reason)
            case _:
                assert_never(stmt)
        return None

    def _test(self, branch: If, values: Values) -> Expr:
        return self.switches.decided(values.scalar(branch.test))

    def _declare(self, block: Declare, values: Values) -> Values:
        """Return the names for the body of a `block`."""
        for variable in (variable for variable in in_order_of_need(block.variables) if variable in block.variables):
            if variable.has(Attr.SAVE):
                raise self.out.refuse(f"the saved variable `{variable.name}` of a `block`")
            values = values.within({variable: local_or_unbound(values, variable)})
        return values

    def _loop(self, loop: Do, values: Values) -> None:
        if loop.index.has(Attr.CONCURRENT_INDEX):
            values = values.within({loop.index: create_local(values, loop.index)})
        first, last, step = (convert(values.scalar(bound), loop.index.type) for bound in loop.bounds)
        index = values.scalar(ref(loop.index))
        if not isinstance(index, Ref) or index != ref(index.root):
            raise self.out.refuse(f"the loop index `{loop.index.name}`, for which an element was passed,")
        self.out.emit(Do(self.out.at, index.root, first, last, step, self._body(loop.body, values)))

    def _printed(self, item: Expr | ImpliedDo, values: Values) -> list[Expr]:
        value = values.value(Array((item,), _type_of(item)) if isinstance(item, ImpliedDo) else item)
        if value.type.derived:
            raise self.out.refuse("output of a derived type")
        return spelt_out(self.out, value, "output") if isinstance(value, ArrayValue) else [value]

    def _where(self, stmt: Where, values: Values, outer: ArrayValue | None) -> None:
        test = values.value(stmt.mask)
        if not isinstance(test, ArrayValue):
            raise self.out.refuse("the mask of this `where`")
        held = copied(self.out, test, "mask", outer)

        def chosen(is_then: bool, position: Position) -> Expr:
            around, own = [outer.element(position)] if outer else [], held.element(position)
            return all_of([*around, own if is_then else negation(own)])

        for body, is_then in ((stmt.then, True), (stmt.otherwise, False)):
            mask = ArrayValue(held.type, held.extents, partial(chosen, is_then))
            for inner in body:
                self.out.at, self.out.frozen = inner.at, {}
                if isinstance(inner, Where):
                    self._where(inner, values, mask)
                elif isinstance(inner, Assign):
                    check_overlaps(replace(inner, value=stmt.mask), values)
                    assign_masked(inner, values, mask, [test] if has_calls(stmt.mask) else [])
                else:
                    raise self.out.refuse(
                        inner.reason if isinstance(inner, Opaque | Rebinding) else "this statement in a `where`"
                    )

    @abstractmethod
    def _invoke(self, invoke: Invoke, caller: Values) -> Value:
        """Emit a call, and return its result."""


def _type_of(item: Expr | ImpliedDo) -> Type:
    return _type_of(item.items[0]) if isinstance(item, ImpliedDo) else item.type
