"""`random=`: a uniform or normal generator becomes the next draws from the iteration's own stream."""

from __future__ import annotations

from collections.abc import Callable
from math import tau
from typing import cast

from fortlane.compiler.ir import (
    OFFSET,
    Assign,
    Attr,
    Body,
    Builtin,
    Const,
    Declare,
    Expr,
    Internal,
    Invoke,
    Procedure,
    ProcedureAttr,
    Ref,
    Type,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, apply, convert, plus
from fortlane.compiler.ir.shapes import has_unknown_size, in_order_of_need
from fortlane.compiler.scalarise.arrays.stores import store
from fortlane.compiler.scalarise.arrays.values import ArrayValue, Value
from fortlane.compiler.scalarise.builder import Builder
from fortlane.compiler.scalarise.generators import Distribution, Generators, outputs_of, parameters_of
from fortlane.compiler.scalarise.inline.arguments import evaluate_actual, shape_dummy
from fortlane.compiler.scalarise.inline.environment import Bound, Closure, MayBeAbsent, Unbound
from fortlane.compiler.scalarise.inline.expressions import Values

_DOUBLE = Type("real", 8)
_NAME_INNER = "Name in `random=` the generator that it calls."


class Streams:
    """The random streams of one loop, of which each iteration has its own."""

    def __init__(self, out: Builder, generators: Generators) -> None:
        self.out, self.generators = out, generators
        self.replaced: dict[Procedure, Distribution] = {}
        self.stream = ref(scratch("stream", OFFSET))
        self.drawn = ref(scratch("drawn", OFFSET, marks=[Attr.DRAW_COUNTER]))

    @property
    def used(self) -> bool:
        return bool(self.replaced)

    def started(self, number: Expr, body: Body) -> Body:
        """Return the body of an iteration, preceded by the start of the stream with this number if it draws."""
        if not self.used:
            return body
        at = body[0].at
        start = (Assign(at, self.stream, convert(number, OFFSET)), Assign(at, self.drawn, Const(0, OFFSET)))
        return (Declare(at, (self.stream.root, self.drawn.root)), *start, *body)

    def draw(self, generator: Procedure, invoke: Invoke, caller: Values) -> Value:
        """Emit the draws that replace a call of a generator, and return its result."""
        distribution = self.replaced.get(generator) or self.generators.distribution(generator)
        self._check(generator, invoke, distribution)
        self.replaced[generator] = distribution
        number = self._uniform if distribution == "uniform" else self._normal
        if invoke.type.base == "real":
            return number(invoke.type)
        for target in self._targets(generator, invoke, caller):
            self._fill(target, number)
        return ONE

    def _check(self, generator: Procedure, invoke: Invoke, distribution: Distribution) -> None:
        """Refuse a procedure whose numbers a stream cannot stand for."""
        what = f"`{generator.name}` as a {distribution} generator"
        if generator.resolve_body is None:
            return
        outputs = outputs_of(generator)
        is_function = invoke.type.base == "real" and not invoke.rank
        has_outputs = invoke.type.base == "any" and (len(outputs) == 1 or (outputs and distribution == "normal"))
        if not (is_function or has_outputs):
            raise self.out.refuse(what, "It must be a real function, or a subroutine that sets one real argument.")
        if any(has_unknown_size(output) or output.is_indirect or output.has(Attr.OPTIONAL) for output in outputs):
            raise self.out.refuse(f"{what}, since its dummy does not say how many numbers it gives,", _NAME_INNER)
        if parameters := parameters_of(generator):
            raise self.out.refuse(f"{what}, since its numbers depend on `{parameters[0].name}`,", _NAME_INNER)

    def _targets(self, generator: Procedure, invoke: Invoke, caller: Values) -> list[Value]:
        """Return the variables that a subroutine fills, each with the shape that its dummy gives it."""
        if generator.resolve_body is None:
            return [caller.value(arg) for arg in invoke.args if isinstance(arg, Ref) and arg.type.base == "real"]
        outputs, actuals = outputs_of(generator), dict(zip(generator.signature.dummies, invoke.args, strict=True))
        needed = [dummy for dummy in in_order_of_need(outputs) if dummy in actuals]
        if generator.has(ProcedureAttr.ELEMENTAL):
            return [caller.value(actual) for actual in map(actuals.get, outputs) if isinstance(actual, Ref)]
        callee = caller.within({dummy: evaluate_actual(caller, actuals[dummy], dummy) for dummy in needed})
        shaped = [shape_dummy(callee, dummy, cast(Bound, callee.names[dummy])) for dummy in outputs]
        if refusal := next((value.refusal for value in shaped if isinstance(value, Unbound)), None):
            raise refusal
        return [value for value in shaped if not isinstance(value, MayBeAbsent | Closure | Unbound)]

    def _fill(self, target: Value, number: Callable[[Type], Expr]) -> None:
        if isinstance(target, ArrayValue):
            self.out.for_each(target.extents, lambda k: store(self.out, target.element(k), number(target.type)))
        else:
            store(self.out, target, number(target.type))

    def _uniform(self, of: Type) -> Expr:
        value = self._temporary("uniform", of)
        self.out.assign(value, Internal(Builtin.UNIFORM, (self.stream, self.drawn), of))
        self.out.assign(self.drawn, plus(self.drawn, ONE))
        return value

    def _normal(self, of: Type) -> Expr:
        """Emit the transform of Box and Muller, as streams.f90 has it for the original."""
        value, radial, angular = self._temporary("normal", of), self._uniform(_DOUBLE), self._uniform(_DOUBLE)
        radius = apply("sqrt", apply("neg", apply("*", Const("2.0", _DOUBLE), apply("log", radial))))
        self.out.assign(
            value, convert(apply("*", radius, apply("cos", apply("*", Const(repr(tau), _DOUBLE), angular))), of)
        )
        return value

    def _temporary(self, name: str, of: Type) -> Ref:
        if of.kind not in (4, 8):
            raise self.out.refuse(f"random numbers of kind {of.kind}")
        return self.out.temporary(name, of)
