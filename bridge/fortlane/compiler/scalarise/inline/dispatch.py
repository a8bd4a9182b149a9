"""Calls and branches that a procedure pointer or a dynamic type chooses.

Each becomes a chain of comparisons of addresses, with an inlined arm for each likely one, and a side exit at its end.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from fortlane.compiler.analysis.effects import named_in
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.targets import Targets
from fortlane.compiler.ir import (
    FALSE,
    Assign,
    Attr,
    Body,
    Call,
    DerivedType,
    Do,
    Expr,
    If,
    Invoke,
    Nullify,
    Opaque,
    Part,
    PointerAssign,
    Procedure,
    ProcedureAttr,
    Ref,
    Stmt,
    Type,
    TypeAttr,
    TypeGuard,
    Variable,
    ref,
)
from fortlane.compiler.ir.addresses import (
    DYNAMIC_TYPE,
    NULL,
    address_of,
    address_of_type,
    addressed,
    as_variable,
    named_procedure,
    with_type,
)
from fortlane.compiler.ir.fold import ONE, any_of, apply
from fortlane.compiler.ir.shapes import in_order_of_need
from fortlane.compiler.ir.walk import find_all, has_calls, references
from fortlane.compiler.scalarise.arrays.allocation import resolved
from fortlane.compiler.scalarise.arrays.joins import joining
from fortlane.compiler.scalarise.arrays.stores import pinned_down
from fortlane.compiler.scalarise.arrays.values import ArrayValue, Value
from fortlane.compiler.scalarise.builder import MAX_STATEMENTS
from fortlane.compiler.scalarise.inline.arguments import create_local, evaluate_actual, shape_dummy
from fortlane.compiler.scalarise.inline.calls import CallInliner
from fortlane.compiler.scalarise.inline.environment import Closure
from fortlane.compiler.scalarise.inline.expressions import Values

MAX_TARGETS = 12  # the procedures or types that one call or `select type` tells apart


@dataclass(frozen=True)
class _Arm:
    """The code for some procedures or types, which `names` lists."""

    names: Sequence[str]
    test: Expr
    inline: Callable[[], Body]


class DispatchInliner(CallInliner):
    """Inlines the calls whose targets are known only at run time, too."""

    def __init__(self, program: Program, entry: Entry) -> None:
        super().__init__(program, entry)
        self._targets = Targets(program)

    def _outside(self, variable: Variable) -> Value:
        if variable.type.base != "procedure" or variable.has(Attr.VOLATILE):
            return super()._outside(variable)
        if why := self._why_no_address(variable):
            raise self.out.refuse(f"the target of `{variable.name}`, which {why},")
        return ref(address_of(variable))

    def _why_no_address(self, variable: Variable) -> str:
        """Return why the loop cannot be told the address that a variable holds, or an empty string if it can."""
        named = named_procedure(variable)
        if named and (named.resolve_body is None or (named.has(ProcedureAttr.BIND) and not named.module)):
            return "has no source, or is an external with a C name"
        if variable.storage == "common":
            return "lies in a COMMON block"
        if address_of(variable).storage == "module":
            return ""
        routine = self.program.kernel_of(self.entry)
        if self.entry.kind != "LOOP_OP" or not isinstance(routine, Procedure):
            return "is chosen at run time"
        if named and self.program.scope_of(routine).find(named.name) is not named:
            return "is internal to another routine"
        return "belongs to a pure routine or a `do concurrent`" if _must_be_pure(routine) else ""

    def _statement(self, stmt: Stmt, values: Values) -> Values | None:
        if isinstance(stmt, TypeGuard):
            self._select_type(stmt, values)
        elif isinstance(stmt, PointerAssign | Nullify) and all(p.type.base == "procedure" for p in stmt.objects):
            for pointer in stmt.objects:
                self._point(pointer, stmt.target if isinstance(stmt, PointerAssign) else None, values)
        else:
            return super()._statement(stmt, values)
        return None

    def _point(self, pointer: Ref, target: Ref | None, values: Values) -> None:
        """Emit `pointer => target`. Only the original changes a pointer that outlasts the iteration."""
        out, address, new = self.out, values.address(pointer), values.address(target) if target else NULL
        if isinstance(address, Ref) and address.root.is_scratch:
            out.assign(address, new)
            return
        change = Opaque(out.at, f"a change of the target of `{pointer.path[-1].name}`")
        out.emit(If(out.at, apply("/=", address, new), self._body((change,), values, True)))

    def _invoke(self, invoke: Invoke, caller: Values) -> Value:
        called = invoke.procedure
        if not isinstance(called, Variable) or isinstance(caller.names.get(called), Closure):
            return super()._invoke(invoke, caller)
        if invoke.chooser and called.has(Attr.BINDING):
            return self._call_binding(invoke, self._object(invoke.chooser, caller), caller)
        address = pinned_down(self.out, caller.address(invoke.chooser or ref(called)))
        assert isinstance(address, Ref)
        likely = (target for target in self._targets.of(addressed(address.path[-1])) if _fits(target, invoke))
        targets = [target for target in likely if not self._why_no_address(as_variable(target))][:MAX_TARGETS]
        if not targets:
            cause = f"the call of `{called.name}`, for which the sources show no target that can be inlined,"
            raise self.out.refuse(cause)
        hosts = self._rebindable[0] if self._cold else {}
        choices = [
            (target.name, apply("==", address, ref(address_of(as_variable(target)))), Closure(target, hosts), None)
            for target in targets
        ]
        return self._choose(invoke, choices, f"a call of `{called.name}` whose target", caller)

    def _call_binding(self, invoke: Invoke, owner: Ref, caller: Values) -> Value:
        name, declared = invoke.procedure.name, owner.type.derived
        assert declared
        if not owner.type.polymorphic:
            if not (procedure := _bound_to(declared, name)):
                raise self.out.refuse(f"the private binding `{name}`, which another module declares again,")
            return self._invoke(*_direct(invoke, Closure(procedure, {}), owner, caller))
        choices = [
            (derived.name, _has_type(owner, derived), Closure(procedure, {}), with_type(owner, derived))
            for derived in self._types(declared)
            if (procedure := _bound_to(derived, name))
        ]
        if not choices:
            raise self.out.refuse(f"the call of `{name}`, for which no type of a module has a procedure,")
        return self._choose(invoke, choices, f"a call of `{name}` for an object whose type", caller)

    def _choose(
        self, invoke: Invoke, choices: Sequence[tuple[str, Expr, Closure, Ref | None]], subject: str, caller: Values
    ) -> Value:
        """Emit a call for each choice: its name, its test, its callee and its object. Return their result."""
        at, (name, result) = self.out.at, self._result(invoke, caller)
        values = caller.within({name: result})

        def inline(callee: Closure, owner: Ref | None) -> Body:
            call, names = _direct(invoke, callee, owner, values)
            stmt = Call(at, call) if invoke.type.base == "any" else Assign(at, ref(name), call)
            return self._body((stmt,), names, True)

        arms = [_Arm([choice], test, partial(inline, callee, owner)) for choice, test, callee, owner in choices]
        self._chain(arms, Opaque(at, subject, tuple(found.root for found in references(invoke))), (), values)
        result = resolved(self.out, result)
        return replace(result, whole=None, lowers=()) if isinstance(result, ArrayValue) else result

    def _result(self, invoke: Invoke, caller: Values) -> tuple[Variable, Value]:
        """Return a name and a new variable for the result of a function, with the shape that its interface gives."""
        assert isinstance(invoke.procedure, Variable)
        interface = invoke.procedure.type.interface
        result = interface.signature.result if interface else None
        if not interface or not result:
            name = Variable(invoke.procedure.name, invoke.type)
            return name, ONE if invoke.type.base == "any" else create_local(caller, name)
        actuals = dict(zip(interface.signature.dummies, invoke.args, strict=True))
        needed = {dummy: actuals[dummy] for dummy in in_order_of_need([result]) if dummy in actuals}
        if invoke.rank != len(result.dims) or any(isinstance(a, Expr) and has_calls(a) for a in needed.values()):
            raise self.out.refuse(f"the shape of the result of `{invoke.procedure.name}`")
        callee = caller
        for dummy, actual in needed.items():
            callee = callee.within({dummy: shape_dummy(callee, dummy, evaluate_actual(caller, actual, dummy))})
        return replace(result), create_local(callee, result)

    def _chain(self, arms: Sequence[_Arm], subject: Opaque, branches: Body, values: Values) -> None:
        """Emit the first arm whose test is true, and else a side exit that stands for `subject` and `branches`."""
        out, at, inlined = self.out, self.out.at, list[tuple[_Arm, Body]]()
        with joining(out):
            for arm in arms:
                if not inlined or out.size < MAX_STATEMENTS // 2:  # the rest of the loop needs room too
                    inlined.append((arm, arm.inline()))
            listed = ", ".join(f"`{name}`" for arm, _ in inlined for name in arm.names)
            other = replace(subject, reason=f"{subject.reason} is none of {listed}")
            chain = self._body((other, *branches), values, True)
            for arm, body in reversed(inlined):
                chain = (If(at, arm.test, body, chain),)
            out.at, out.frozen = at, {}
            out.emitted += chain

    def _object(self, chooser: Expr, values: Values) -> Ref:
        """Return the object whose dynamic type is asked for."""
        owner = values.value(chooser)
        if not isinstance(owner, Ref) or (owner.type.polymorphic and owner.parts[-1].subscripts):
            raise self.out.refuse("the dynamic type of a polymorphic array")
        if owner.type.polymorphic and owner.root.is_scratch:
            raise self.out.refuse("the dynamic type of a copy")
        pinned = pinned_down(self.out, owner)
        assert isinstance(pinned, Ref)
        return pinned

    def _types(self, declared: DerivedType) -> list[DerivedType]:
        """Return the dynamic types that are told apart for an object of a declared type."""
        family = (declared, *self.program.extensions(declared))
        return [derived for derived in family if derived.module and not derived.has(TypeAttr.ABSTRACT)][:MAX_TARGETS]

    def _select_type(self, first: TypeGuard, values: Values) -> None:
        guards = [first]
        while guards[-1].otherwise and isinstance(following := guards[-1].otherwise[0], TypeGuard):
            guards.append(following)
        owner = self._object(first.selector, values)
        assert owner.type.derived

        def branch(guard: TypeGuard | None, named: Ref, is_branch: bool = True) -> Body:
            return self._body(guard.then, values.within({guard.name: named}), is_branch) if guard else ()

        if not owner.type.polymorphic:
            self.out.emitted += branch(_guard_for(owner.type.derived, guards), owner, False)
            return
        chosen = {derived: _guard_for(derived, guards) for derived in self._types(owner.type.derived)}
        if not chosen:
            raise self.out.refuse("a `select type` of an object whose types no module declares")
        default = next((guard for guard in guards if guard.is_default), None)
        arms = [
            _Arm([derived.name], _has_type(owner, derived), partial(branch, guard, with_type(owner, derived)))
            for derived, guard in chosen.items()
            if guard is not default
        ]
        if others := {derived.name: _has_type(owner, derived) for derived in chosen if chosen[derived] is default}:
            arms.append(_Arm(list(others), any_of(others.values()), partial(branch, default, owner)))
        subject = Opaque(first.at, "a `select type` of an object whose type", tuple(named_in(first)))
        # The original may take any branch, so the side exit stands for them all.
        self._chain(arms, subject, tuple(If(first.at, FALSE, guard.then) for guard in guards), values)


def _must_be_pure(routine: Procedure) -> bool:
    """Return whether a loop of this routine may stand where only pure procedures can be called."""
    if routine.has(ProcedureAttr.PURE, ProcedureAttr.ELEMENTAL) and not routine.has(ProcedureAttr.IMPURE):
        return True
    concurrent = (loop for loop in find_all(routine.body or (), Do) if loop.index.has(Attr.CONCURRENT_INDEX))
    return any(inner.at != loop.at for loop in concurrent for inner in find_all(loop.body, Do))


def _fits(target: Procedure, invoke: Invoke) -> bool:
    return target.has(ProcedureAttr.FUNCTION) == (invoke.type.base != "any") and not target.has(ProcedureAttr.ELEMENTAL)


def _direct(invoke: Invoke, callee: Closure, owner: Ref | None, caller: Values) -> tuple[Invoke, Values]:
    """Return a call as one of a known procedure, and the names for it. A binding is passed `owner` as its object."""
    called = Variable(callee.procedure.name, Type("procedure"))
    direct = replace(invoke, procedure=called, chooser=None)
    if owner is None or owner.type.derived is None:
        return direct, caller.within({called: callee})
    passed, name = owner.type.derived.bindings[invoke.procedure.name].passed, Variable("object", owner.type)
    pairs = zip(callee.procedure.signature.dummies, invoke.args, strict=True)
    args = tuple(ref(name) if dummy.name == passed else actual for dummy, actual in pairs)
    return replace(direct, args=args), caller.within({called: callee, name: owner})


def _bound_to(derived: DerivedType, name: str) -> Procedure | None:
    """Return the procedure of a binding. Compilers differ on whether another module can override a private one."""
    binding = derived.bindings[name]
    hidden = (older for older in derived.lineage if name in older.bindings and older.bindings[name].private)
    is_doubtful = any(older.module != derived.module and older.bindings[name] != binding for older in hidden)
    return None if is_doubtful else binding.procedure


def _has_type(owner: Ref, derived: DerivedType) -> Expr:
    return apply("==", Ref((*owner.parts, Part(DYNAMIC_TYPE))), ref(address_of_type(derived)))


def _guard_for(derived: DerivedType, guards: Sequence[TypeGuard]) -> TypeGuard | None:
    """Return the branch that a dynamic type takes: its `type is`, the nearest `class is`, or the default."""
    stated = {guard.name.type: guard for guard in guards if not guard.is_default}
    classes = (Type("derived", derived=older, polymorphic=True) for older in derived.lineage)
    matching = (stated[of] for of in (Type("derived", derived=derived), *classes) if of in stated)
    return next(matching, None) or next((guard for guard in guards if guard.is_default), None)
