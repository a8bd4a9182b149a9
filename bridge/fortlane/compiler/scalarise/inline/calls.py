"""Inline calls: each becomes the body of its callee."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import cast

from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import (
    FALSE,
    TRUE,
    Attr,
    Body,
    Const,
    Expr,
    Invoke,
    Procedure,
    ProcedureAttr,
    Stop,
    Type,
    Variable,
)
from fortlane.compiler.ir.fold import ONE
from fortlane.compiler.ir.shapes import in_order_of_need
from fortlane.compiler.ir.walk import designated
from fortlane.compiler.scalarise.arrays.allocation import resolved
from fortlane.compiler.scalarise.arrays.joins import joining
from fortlane.compiler.scalarise.arrays.loose_calls import is_in_registers, with_arguments_for
from fortlane.compiler.scalarise.arrays.stores import pinned_down
from fortlane.compiler.scalarise.arrays.values import (
    ArrayValue,
    Position,
    Value,
    common_extents,
    element_of,
    variable_of,
)
from fortlane.compiler.scalarise.generators import Generators
from fortlane.compiler.scalarise.inline.arguments import (
    copy_for,
    create_local,
    evaluate_actual,
    reset_dummy,
    shape_dummy,
)
from fortlane.compiler.scalarise.inline.call_order import Evaluation, check_order, evaluated
from fortlane.compiler.scalarise.inline.environment import Bound, Closure, MayBeAbsent, Unbound
from fortlane.compiler.scalarise.inline.expressions import Values
from fortlane.compiler.scalarise.inline.externals import call_as_it_is, is_abort
from fortlane.compiler.scalarise.inline.locals import local_or_unbound, other_result, used_locals
from fortlane.compiler.scalarise.inline.random import Streams
from fortlane.compiler.scalarise.inline.rebinding import move_allocation, rebound_in
from fortlane.compiler.scalarise.inline.saved import check_no_preset_is_read
from fortlane.compiler.scalarise.inline.statements import StatementInliner
from fortlane.errors import UnsafeKernelError

MAX_CALL_DEPTH = 64

Variables = dict[Variable, Bound]  # what the dummies and locals of one call stand for


class CallInliner(StatementInliner):
    """Inlines statements and the calls in them."""

    def __init__(self, program: Program, entry: Entry) -> None:
        super().__init__(program, entry)
        self.streams = Streams(self.out, Generators(program, entry))
        self._active: list[Procedure] = []
        self._locals = cache(partial(used_locals, program=program))

    def _must_keep(self, procedure: Procedure) -> bool:
        return procedure in self.streams.replaced

    def _invoke(self, invoke: Invoke, caller: Values) -> Value:
        procedure, host = invoke.procedure, caller.names
        if isinstance(procedure, Variable):
            passed = caller.names[procedure]
            assert isinstance(passed, Closure)  # dispatch.py takes the other calls
            procedure, host = passed.procedure, passed.host
        self.reached[procedure] = None
        if hook := self.program.hooks.get(procedure):
            cause = (
                f"`{procedure.name}` is the HOOK `{hook.driver}`, and its replacement cannot run in a parallel loop."
            )
            remedy = f"Make `{hook.driver}` at {hook.at} a ROUTINE, or make `{self.entry.driver}` one."
            raise UnsafeKernelError(cause, self.out.at, remedy)
        if self.streams.generators.word_for(procedure):
            return self.streams.draw(procedure, invoke, caller)
        if is_abort(procedure):
            text = f"call of {procedure.name}"
            self.out.emit(Stop(self.out.at, Const(text, Type("character", 1, Const(len(text)))), True))
            return ONE
        if procedure.resolve_body is None and move_allocation(invoke, caller):
            return ONE
        if procedure.resolve_body is None or (procedure.name in self.entry.pure and not procedure.module):
            return call_as_it_is(replace(invoke, procedure=procedure), caller, self.entry)
        dummies = procedure.signature.dummies
        invoke = with_arguments_for(procedure, invoke, self.out)
        result = procedure.signature.result
        is_ignored = invoke.type.base == "any" and (not result or is_in_registers(result))
        if not is_ignored and not (
            result and (invoke.type.base, invoke.type.kind) == (result.type.base, result.type.kind)
        ):
            raise self.out.refuse(f"a call that takes `{procedure.name}` for another type than it has")
        actuals, operands = list[Bound](), list[Evaluation]()
        for actual, dummy in zip(invoke.args, dummies, strict=True):
            start, is_array = len(self.out.emitted), isinstance(actual, Expr) and bool(actual.rank)
            is_elementwise = is_array and procedure.has(ProcedureAttr.ELEMENTAL)
            by_element = replace(dummy, attributes=dummy.attributes - {Attr.VALUE}) if is_elementwise else dummy
            actuals.append(evaluate_actual(caller, actual, by_element))
            operands.append(Evaluation(ONE, ONE, self.out.emitted[start:]))
        if procedure.has(ProcedureAttr.STATEMENT_FUNCTION) or any(dummy.has(Attr.VALUE) for dummy in dummies):
            check_order(self.out, operands)  # gfortran evaluates only arguments by address from the left
        elif changing := [operand for operand in operands if operand.changed]:
            # It takes the address of an element last of all.
            elements = (operand for operand, actual in zip(operands, invoke.args, strict=True) if designated(actual))
            for pair in ((element, other) for element in elements for other in changing if other is not element):
                check_order(self.out, pair)
        callee = Closure(procedure, host)
        if procedure.has(ProcedureAttr.ELEMENTAL) and invoke.rank:
            return self._elementwise(callee, invoke.type, actuals)
        return self.call(callee, actuals)

    def _elementwise(self, callee: Closure, of: Type, actuals: Sequence[Bound]) -> Value:
        procedure, out = callee.procedure, self.out
        given = [actual.value if isinstance(actual, MayBeAbsent) else actual for actual in actuals]
        by_presence = sorted(zip(actuals, given, strict=True), key=lambda pair: isinstance(pair[0], MayBeAbsent))
        extents = next((value.extents for _, value in by_presence if isinstance(value, ArrayValue)), None)
        if extents is None:
            raise out.refuse(f"this call of `{procedure.name}`")
        extents = common_extents([a for a in actuals if isinstance(a, ArrayValue)]) or extents

        def element(actual: Bound, dummy: Variable, position: Position) -> Bound:
            if isinstance(actual, Closure) or (isinstance(actual, MayBeAbsent) and actual.present == FALSE):
                return actual
            whole, present = (actual.value, actual.present) if isinstance(actual, MayBeAbsent) else (actual, TRUE)
            value: Value = pinned_down(out, whole.element(position)) if isinstance(whole, ArrayValue) else whole
            value = copy_for(self.top, value, dummy, present) if dummy.has(Attr.VALUE) else value
            return value if present == TRUE else MayBeAbsent(value, present)

        def one(position: Position) -> Expr:
            elements = [element(*pair, position) for pair in zip(actuals, procedure.signature.dummies, strict=True)]
            result = evaluated(out, ONE, lambda _: self.call(callee, elements))
            if procedure.signature.result and result.changed:
                raise out.refuse(f"the impure function `{procedure.name}` of an array, since it changes a variable,")
            return element_of(result.value, ())

        if procedure.signature.result:
            return ArrayValue(of, extents, one)
        out.for_each(extents, one)
        return ONE

    def call(self, callee: Closure, passed: Sequence[Bound]) -> Value:
        """Emit the body of a procedure, and give its result."""
        procedure, signature = callee.procedure, callee.procedure.signature
        body, names = self._inlined(callee, passed)
        self._check_saved(procedure, passed, body, names)
        self.out.emitted += body
        result = names[signature.result] if signature.result else ONE
        assert not isinstance(result, MayBeAbsent | Closure)
        result = resolved(self.out, result)
        if signature.result and self.program.dialect_of(procedure).presets_locals:
            with self.out.collecting() as read_by_caller:
                copy_for(self.top, result, replace(signature.result, attributes=frozenset({Attr.VALUE})))
            check_no_preset_is_read([result], [*body, *read_by_caller])
        return replace(result, whole=None, lowers=()) if isinstance(result, ArrayValue) else result

    def _inlined(self, callee: Closure, passed: Sequence[Bound]) -> tuple[Body, Variables]:
        """Emit what creates the variables of a call. Return its body, and what each of those variables is."""
        procedure, out, at, frozen = callee.procedure, self.out, self.out.at, self.out.frozen
        if procedure in self._active or len(self._active) == MAX_CALL_DEPTH:
            raise out.refuse(f"the call of `{procedure.name}`, which is recursive or over {MAX_CALL_DEPTH} deep,")
        out.count()
        signature, own = procedure.signature, self._locals(procedure)
        names: Variables = dict(zip(signature.dummies, passed, strict=True))
        host = dict(callee.host) if procedure.has(ProcedureAttr.INTERNAL) else {}
        values = replace(self.top, names=ChainMap(cast(dict[Variable, Bound | Unbound], names), host))
        rebound = rebound_in(procedure.body or ())
        rebindable = {variable: state for variable, state in rebound.items() if variable in own}
        host.update(rebindable)
        self._active.append(procedure)
        self._rebindable.append(rebindable)
        calls = out.calls
        try:
            out.frozen, out.calls = {}, calls if at == procedure.at else (*calls, (procedure.name, at))

            def bind(variable: Variable, bound: Bound | Unbound) -> None:
                if isinstance(bound, Unbound):
                    names.pop(variable, None)
                    host[variable] = bound
                else:
                    names[variable] = bound

            for dummy in (dummy for dummy in in_order_of_need(signature.dummies) if dummy in names):
                bind(dummy, shape_dummy(values, dummy, names[dummy]))
            for variable in (v for v in own if v not in rebindable and v.storage != "result"):
                constant = self.statics.as_constant(variable, procedure)
                bind(variable, self._outside(constant) if constant else local_or_unbound(values, variable))
            if signature.result:
                bind(signature.result, create_local(values, signature.result))
            for variable in (v for v in own if v.storage == "result"):
                bind(variable, other_result(values, variable, signature.result))
            for dummy in (dummy for dummy in signature.dummies if dummy.intent == "out" and dummy in names):
                reset_dummy(values, dummy, names[dummy])
            start = len(out.emitted)
            with joining(out):
                out.emitted += self._body(procedure.body or (), values)
            body, out.emitted[start:] = tuple(out.emitted[start:]), []
        finally:
            out.calls = calls
            self._active.pop()
            self._rebindable.pop()
        out.at, out.frozen = at, {} if body else frozen
        return body, names

    def _kept(self, procedure: Procedure, names: Variables) -> dict[Variable, Variable]:
        """Return the locals that may hold a value before the call, each by the scratch variable that stands for it."""
        lasting = (v for v in self._locals(procedure) if v in names and self.statics.keeps_its_value(v, procedure))
        return {_root(names[v]): v for v in lasting if not self.statics.as_constant(v, procedure)}

    def _check_saved(self, procedure: Procedure, passed: Sequence[Bound], body: Body, names: Variables) -> None:
        """Do nothing. A subclass refuses here a call that depends on an earlier one."""


def _root(local: Bound) -> Variable:
    whole = variable_of(local)
    assert whole
    return whole.root
