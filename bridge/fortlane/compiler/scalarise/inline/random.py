"""`random=`: a uniform generator becomes the next draw from the iteration's own stream."""

from __future__ import annotations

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
    ProcedureName,
    Ref,
    Type,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, convert, plus
from fortlane.compiler.scalarise.arrays.stores import store
from fortlane.compiler.scalarise.arrays.values import ArrayValue, Value
from fortlane.compiler.scalarise.builder import Builder
from fortlane.compiler.scalarise.inline.expressions import Values


class Streams:
    """The random streams of one loop, of which each iteration has its own."""

    def __init__(self, out: Builder) -> None:
        self.out = out
        self.used = False
        self.stream = ref(scratch("stream", OFFSET))
        self.drawn = ref(scratch("drawn", OFFSET, marks=[Attr.DRAW_COUNTER]))

    def started(self, number: Expr, body: Body) -> Body:
        """Return the body of an iteration, preceded by the start of the stream with this number if it draws."""
        if not self.used:
            return body
        at = body[0].at
        start = (Assign(at, self.stream, convert(number, OFFSET)), Assign(at, self.drawn, Const(0, OFFSET)))
        return (Declare(at, (self.stream.root, self.drawn.root)), *start, *body)

    def draw(self, generator: Procedure, invoke: Invoke, caller: Values) -> Value:
        """Emit the draws that replace a call of a generator, and return its result."""
        self.used = True
        if invoke.type.base == "real" and not invoke.rank:
            return self._next(invoke.type)
        outputs = [arg for arg in invoke.args if arg and not isinstance(arg, ProcedureName) and arg.type.base == "real"]
        if invoke.type.base != "any" or len(outputs) != 1 or not isinstance(outputs[0], Ref):
            remedy = "It must be a real function, or a subroutine with one real argument."
            raise self.out.refuse(f"`{generator.name}` as a uniform generator", remedy)
        target = caller.value(outputs[0])
        if isinstance(target, ArrayValue):
            self.out.for_each(target.extents, lambda k: store(self.out, target.element(k), self._next(target.type)))
        else:
            store(self.out, target, self._next(target.type))
        return ONE

    def _next(self, of: Type) -> Expr:
        if of.kind not in (4, 8):
            raise self.out.refuse(f"random numbers of kind {of.kind}")
        value = self.out.temporary("uniform", of)
        self.out.assign(value, Internal(Builtin.UNIFORM, (self.stream, self.drawn), of))
        self.out.assign(self.drawn, plus(self.drawn, ONE))
        return value
