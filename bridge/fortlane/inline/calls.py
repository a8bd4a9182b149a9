"""Statements become scalar ones, and each call becomes its callee's body."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from fortlane.errors import Location, UnsafeKernelError, UnsupportedError
from fortlane.flow.accesses import Accesses
from fortlane.inline.arguments import create_local, evaluate_actual, shape_dummy
from fortlane.inline.arrays import ArrayValue, Position, Value, common_extents, element_of, stored
from fortlane.inline.assignments import assign
from fortlane.inline.builder import Builder
from fortlane.inline.externals import call_as_it_is, is_abort, spelling
from fortlane.inline.order import check_order, evaluated
from fortlane.inline.presets import check_no_preset_is_read
from fortlane.inline.products import check_products
from fortlane.inline.random import Streams
from fortlane.inline.rebinding import rebind, rebound_in
from fortlane.inline.shapes import Shapes
from fortlane.inline.statics import Statics
from fortlane.inline.stores import copied, initialise, pinned_down, store
from fortlane.inline.switches import Switches
from fortlane.inline.transformational import spelt_out
from fortlane.inline.values import Absent, Bound, Environment, Unbound, Values
from fortlane.ir import (
    Apply,
    Array,
    Assign,
    Associate,
    Block,
    Body,
    Call,
    Const,
    Do,
    Exit,
    Expr,
    Forget,
    If,
    ImpliedDo,
    Invoke,
    Label,
    Opaque,
    Output,
    Procedure,
    ProcedureName,
    Ref,
    Repeat,
    Stmt,
    Stop,
    Type,
    Variable,
    Where,
    ref,
)
from fortlane.ir.fold import ONE, all_of, convert, negation
from fortlane.ir.walk import bodies, mentioned, statements, subexpressions
from fortlane.read.manifest import Entry
from fortlane.resolve.program import Program

MAX_CALL_DEPTH = 64


class Inliner:
    """Variables of the loop's own routine, of modules and of COMMON stay as they are. All others become scratch."""

    def __init__(self, program: Program, entry: Entry) -> None:
        self.program, self.entry = program, entry
        self.out = Builder(entry.at, program.dialect.short_circuits)
        self.statics = Statics(program)
        self.shapes = Shapes(program)
        self.streams = Streams(self.out)
        self.switches = Switches(self.out, entry)
        self.reached: dict[Procedure, None] = {}
        self.names_met: set[str] = set()
        self.hidden_powers: set[Location] = set()
        self._rebindable: list[Environment] = []  # by each procedure that is being inlined
        self._active: list[Procedure] = []
        self._labels: dict[Label, Label] = {}
        self.top = Values(
            self.out,
            {},
            self._outside,
            partial(store, self.out),
            self._invoke,
            self.shapes.guess,
            program.dialect.optimises_for_speed,
        )

    def lower(self, body: Body, names: Environment | None = None) -> Body:
        for variable in mentioned(body):
            if variable.storage == "common":
                self.statics.shared(variable)  # so that the routine's own names are the ones that are kept
        self._rebindable.append(rebound_in(body))
        try:
            lowered = self._body(body, self.top.within({**self._rebindable[0], **(names or {})}))
        except UnsupportedError as error:
            self.out.at = error.at or self.out.at
            raise self.out.refuse(error.cause) from None
        self.names_met.update(each.name for each in mentioned(lowered))
        powers = ((stmt.at, e) for stmt in statements(lowered) for e in subexpressions(stmt) if isinstance(e, Apply))
        self.hidden_powers.update(at for at, each in powers if each.name == "hidden")
        return lowered

    def _outside(self, variable: Variable) -> Value:
        if variable.has("volatile"):
            raise self.out.refuse(f"the volatile variable `{variable.name}`")
        if variable.has("parameter") and variable.initial is None:
            raise self.out.refuse(f"the value of the constant `{variable.name}`")
        if variable.has("parameter") and variable.type.derived and variable.initial:
            value = create_local(self.top, replace(variable, attributes=frozenset()))
            store(self.out, value, self.top.value(variable.initial))
            return value
        whole = ref(self.statics.shared(variable) if variable.storage == "common" else self.shapes.guess(variable))
        return stored(whole) if variable.dims else whole

    def _body(self, body: Body, values: Values) -> Body:
        block_locals: list[object] = []
        with self.out.apart() as emitted:
            for stmt in body:
                self.out.at, self.out.frozen = stmt.at, {}
                check_products(self.out, stmt)
                unsure = rebound_in([stmt]) if bodies(stmt) else {}
                if unsure and isinstance(stmt, Do | Repeat):
                    values = values.within(unsure)
                values = self._statement(stmt, values) or values
                values = values.within(unsure) if unsure else values
                if isinstance(stmt, Forget) and self.program.dialect.presets_locals:
                    block_locals += [values.names[variable] for variable in stmt.variables]
        check_no_preset_is_read(block_locals, emitted)
        return tuple(emitted)

    def _statement(self, stmt: Stmt, values: Values) -> Values | None:
        """Returns the names for the statements that follow, if this one adds any."""
        out, at = self.out, stmt.at
        match stmt:
            case Assign():
                assign(stmt, values)
            case If():
                test = self.switches.decided(values.scalar(stmt.test))
                if isinstance(test, Const):
                    out.emitted += self._body(stmt.then if test.value else stmt.otherwise, values)
                else:
                    out.emit(If(at, test, self._body(stmt.then, values), self._body(stmt.otherwise, values)))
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
            case Call():
                self._invoke(stmt.invoke, values)
            case Where():
                self._where(stmt, values, None)
            case Associate():
                bound = {name: evaluate_actual(values, value, name, False) for name, value in stmt.names}
                out.emitted += self._body(stmt.body, values.within(bound))
            case Forget():
                if saved := next((each for each in stmt.variables if each.has("save")), None):
                    raise out.refuse(f"the saved variable `{saved.name}` of a `block`")
                return values.within({each: create_local(values, each) for each in stmt.variables})
            case Output():
                unit, layout = (each and values.scalar(each) for each in (stmt.unit, stmt.format))
                out.emit(
                    Output(
                        at,
                        unit,
                        layout,
                        tuple(e for item in stmt.items for e in self._printed(item, values)),
                        stmt.advance and values.scalar(stmt.advance),
                    )
                )
            case Stop():
                out.emit(Stop(at, stmt.code and values.scalar(stmt.code), stmt.error))
            case Opaque() if stmt.rebinds and all(each.root in self._rebindable[-1] for each, _ in stmt.rebinds):
                return values.within(rebind(stmt, values))
            case Opaque():
                raise out.refuse(stmt.reason)
        return None

    def _loop(self, loop: Do, values: Values) -> None:
        if loop.index.has("concurrent"):
            values = values.within({loop.index: create_local(values, loop.index)})
        first, last, step = (
            convert(values.scalar(each), loop.index.type) for each in (loop.first, loop.last, loop.step)
        )
        index = values.scalar(ref(loop.index))
        if not isinstance(index, Ref) or index != ref(index.root):
            raise self.out.refuse(f"the loop index `{loop.index.name}`, for which an element was passed,")
        self.out.emit(Do(loop.at, index.root, first, last, step, self._body(loop.body, values)))

    def _printed(self, item: Expr | ImpliedDo, values: Values) -> list[Expr]:
        value = values.value(Array((item,), _type_of(item)) if isinstance(item, ImpliedDo) else item)
        if value.type.derived:
            raise self.out.refuse("output of a derived type")
        return spelt_out(self.out, value, "output") if isinstance(value, ArrayValue) else [value]

    def _where(self, stmt: Where, values: Values, outer: ArrayValue | None) -> None:
        test = values.value(stmt.mask)
        assert isinstance(test, ArrayValue)
        held = copied(self.out, test, "mask", outer)
        for body, sense in ((stmt.then, lambda each: each), (stmt.otherwise, negation)):

            def chosen(position: Position, sense=sense) -> Expr:  # type: ignore[no-untyped-def]
                return all_of([*([outer.element(position)] if outer else []), sense(held.element(position))])

            mask = ArrayValue(held.type, held.extents, chosen)
            for inner in body:
                self.out.at, self.out.frozen = inner.at, {}
                if isinstance(inner, Where):
                    self._where(inner, values, mask)
                elif isinstance(inner, Assign):
                    source = evaluated(self.out, inner.value, values.value)
                    check_order(self.out, [source], "where")
                    value = values.steady(source.value)
                    store(self.out, values.value(inner.target), value, mask, inner.pinned)
                else:
                    raise self.out.refuse(inner.reason if isinstance(inner, Opaque) else "this statement in a `where`")

    def _invoke(self, invoke: Invoke, caller: Values) -> Value:
        procedure = invoke.procedure
        if isinstance(procedure, Variable):
            passed = caller.names.get(procedure)
            if not isinstance(passed, ProcedureName):
                raise self.out.refuse(f"the call of `{procedure.name}`, which is chosen at run time,")
            procedure = passed.procedure
        self.reached[procedure] = None
        if hook := self.program.hooks.get(procedure):
            raise UnsafeKernelError(
                f"`{procedure.name}` is the HOOK `{hook.driver}`, and its replacement cannot run in a parallel loop.",
                self.out.at,
                f"Make `{hook.driver}` at {hook.at} a ROUTINE, or make `{self.entry.driver}` one.",
            )
        if procedure.name in self.entry.random:
            return self.streams.draw(procedure, invoke, caller)
        if is_abort(procedure):
            text = f"call of {procedure.name}"
            self.out.emit(Stop(self.out.at, Const(text, Type("character", 1, Const(len(text)))), True))
            return ONE
        if procedure.resolve_body is None or (procedure.name in self.entry.pure and not procedure.module):
            return call_as_it_is(replace(invoke, procedure=procedure), caller, self.entry)
        dummies = procedure.signature.dummies
        if len(invoke.args) != len(dummies):
            raise self.out.refuse(f"a call whose arguments do not match `{procedure.name}`")
        if "elemental" in procedure.attributes and invoke.rank:
            return self._elementwise(procedure, invoke, caller)
        keeps = any(self.statics.keeps_its_value(each, procedure) for each in self._locals(procedure))
        passed_all = [evaluate_actual(caller, *pair, not keeps) for pair in zip(invoke.args, dummies, strict=True)]
        return self.call(procedure, passed_all, caller)

    def _elementwise(self, procedure: Procedure, invoke: Invoke, caller: Values) -> Value:
        pairs = list(zip(invoke.args, procedure.signature.dummies, strict=True))
        passed = [evaluate_actual(caller, actual, dummy, False) for actual, dummy in pairs]
        extents = common_extents([each for each in passed if isinstance(each, ArrayValue)])

        def one(position: Position) -> Expr:
            elements: list[Bound] = []
            for each, (_, dummy) in zip(passed, pairs, strict=True):
                element = each if isinstance(each, Absent | ProcedureName) else element_of(each, position)
                if isinstance(element, Ref) and dummy.has("value"):
                    store(self.out, copy := self.out.temporary(dummy.name, element.type), element)
                    element = copy
                elements.append(pinned_down(self.out, element) if isinstance(element, Ref) else element)
            return element_of(self.call(procedure, elements, caller), ())

        if procedure.signature.result:
            return ArrayValue(invoke.type, extents, one)
        self.out.for_each(extents, one)
        return ONE

    def _locals(self, procedure: Procedure) -> list[Variable]:
        """Those that it or its internal procedures use, less those that `block` and implied loops declare."""
        if "statement" in procedure.attributes or procedure.body is None:
            return []
        scope = self.program.scope_of(procedure)
        used, pending = dict.fromkeys([*mentioned(procedure.body), *rebound_in(procedure.body)]), [procedure.body]
        for body in pending:
            called = (e.procedure for stmt in statements(body) for e in subexpressions(stmt) if isinstance(e, Invoke))
            for inner in dict.fromkeys(called):
                if isinstance(inner, Procedure) and "internal" in inner.attributes and inner.body not in pending:
                    pending.append(inner.body or ())
                    used.update(dict.fromkeys(mentioned(inner.body or ())))
        own = (each for each in used if scope.entities.get(each.name) is each)
        return [each for each in own if each.storage == "local" and not each.has("parameter")]

    def call(self, procedure: Procedure, passed: Sequence[Bound], caller: Values) -> Value:
        """Emit the body of a procedure, and give its result."""
        out, at, frozen = self.out, self.out.at, self.out.frozen
        if procedure in self._active or len(self._active) == MAX_CALL_DEPTH:
            raise out.refuse(f"the call of `{procedure.name}`, which is recursive or over {MAX_CALL_DEPTH} deep,")
        self._active.append(procedure)
        signature = procedure.signature
        names: dict[Variable, Bound] = dict(zip(signature.dummies, passed, strict=True))
        host = dict(caller.names) if "internal" in procedure.attributes else {}
        callee = replace(caller, names=ChainMap(cast(dict[Variable, Bound | Unbound], names), host))
        out.frozen = {}
        for dummy in sorted(signature.dummies, key=lambda each: each.at.line):
            bound = names[dummy] = shape_dummy(callee, dummy, names[dummy])
            if dummy.intent == "out" and not isinstance(bound, Absent | ProcedureName):
                if dummy.has("allocatable"):
                    raise out.refuse(f"the allocatable `intent(out)` dummy `{dummy.name}`")
                initialise(out, bound, callee.value)
        kept: list[Variable] = []
        own = self._locals(procedure)
        self._rebindable.append(
            {each: state for each, state in rebound_in(procedure.body or ()).items() if each in own}
        )
        for variable in [*own, *filter(None, [signature.result])]:
            if variable in self._rebindable[-1]:
                host[variable] = Unbound()
                continue
            if constant := self.statics.as_constant(variable, procedure):
                names[variable] = self._outside(constant)
                continue
            made = names[variable] = create_local(callee, variable)
            whole = made.whole if isinstance(made, ArrayValue) else made
            if isinstance(whole, Ref) and self.statics.keeps_its_value(variable, procedure):
                kept.append(whole.root)
        body = self._body(procedure.body or (), callee)
        self._check_written_first([each for each in kept if each.name not in self.entry.private], body, procedure)
        out.emitted += body
        out.at, out.frozen = at, {} if body else frozen
        self._active.pop()
        self._rebindable.pop()
        result = names[signature.result] if signature.result else ONE
        assert not isinstance(result, Absent | ProcedureName)
        if signature.result and self.program.dialect.presets_locals and signature.result not in host:
            with out.apart() as callers_read:
                store(out, create_local(callee, signature.result), result)
            check_no_preset_is_read([result], [*body, *callers_read])
        return replace(result, whole=None, lowers=()) if isinstance(result, ArrayValue) else result

    def _check_written_first(self, kept: list[Variable], body: Body, procedure: Procedure) -> None:
        for path, accesses in Accesses(body, kept).by_path.items() if kept else ():
            if stale := next((each for each in accesses if not each.is_write and not each.is_covered), None):
                name, where = path[0].name, spelling(self.entry)
                raise UnsafeKernelError(
                    f"`{name}` keeps its value between calls of `{procedure.name}`, and is read before this call has "
                    "written it, so it carries a value from one iteration to the next.",
                    stale.stmt.at,
                    f"If every call sets it first, add private=({name}) to {where}. "
                    f"If it is the state of a uniform generator, add random=({procedure.name}).",
                )


def _type_of(item: Expr | ImpliedDo) -> Type:
    return _type_of(item.items[0]) if isinstance(item, ImpliedDo) else item.type
