"""Elements that only some iterations touch. Within a range of the index they exist, so all lanes may load them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.analysis.speculation import is_present
from fortlane.compiler.ir import OFFSET, Block, Body, Const, Do, Expr, If, Ref, Repeat, Stmt, ref
from fortlane.compiler.ir.fold import all_of, apply, chain
from fortlane.compiler.ir.shapes import all_bounds, has_unknown_size
from fortlane.compiler.ir.walk import bodies, declared, escapes, inputs
from fortlane.compiler.lanes.divergence import Divergence


@dataclass(frozen=True)
class Context:
    """Of a statement: whether some lanes may skip it, and whether a switch may skip it for all."""

    masked: bool = False
    switched: bool = False


@dataclass
class Reach:
    """`assumed` holds the elements that all lanes load, whether or not their iterations would.

    In a `streamed` loop, adjacent elements that no mask guards are best loaded where they are used.
    """

    loop: Do
    streamed: bool
    assumed: list[Ref] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._facts = Divergence(self.loop.body, self.loop.index, declared(self.loop.body))
        self.context = dict(self._contexts(self.loop.body, Context()))

    def _contexts(self, body: Body, context: Context) -> Iterator[tuple[Stmt, Context]]:
        facts = self._facts
        for stmt in body:
            yield stmt, context
            varies = isinstance(stmt, If | Do | Repeat) and (stmt in facts.per_lane or facts.varies(*inputs(stmt)))
            leaves = isinstance(stmt, Do | Repeat) and bool(escapes([stmt]) & facts.divergent)
            switches = isinstance(stmt, If) and not varies
            for inner in bodies(stmt):
                yield from self._contexts(
                    inner, Context(context.masked or varies or leaves, context.switched or switches)
                )
            if isinstance(stmt, If | Do | Repeat | Block) and escapes([stmt]) & facts.divergent:
                context = Context(True, context.switched)

    def is_streamed(self, element: Ref) -> bool:
        first, *others = (polynomial(subscript).linear(ref(self.loop.index)) for subscript in element.indices)
        adjacent = bool(first and first[0].constant == 1) and all(each and not each[0].terms for each in others)
        return self.streamed and len(element.parts) == 1 and adjacent

    def can_assume(self, element: Ref) -> bool:
        slopes = (polynomial(subscript).linear(ref(self.loop.index)) for subscript in element.indices)
        return not has_unknown_size(element.root) and all(each and each[0].constant is not None for each in slopes)

    def limits(self) -> tuple[Expr, Expr, Expr]:
        """Whether they can exist at all, and the least and greatest index for which they do."""
        tests: list[Expr] = []
        ends: tuple[dict[Poly, int], dict[Poly, int]] = ({}, {})  # of each, the tightest constant term
        for element in self.assumed:
            tests += is_present(element)
            for subscript, bounds in zip(element.indices, all_bounds(element), strict=True):
                line = polynomial(subscript).linear(ref(self.loop.index))
                assert line and line[0].constant is not None
                slope, rest = line[0].constant, line[1]
                below, above = rest - polynomial(bounds[0]), polynomial(bounds[1]) - rest
                if not slope:
                    tests += [apply(">=", value.expression(OFFSET), Const(0, OFFSET)) for value in (below, above)]
                    continue
                for end, room in zip(ends, (below, above) if slope > 0 else (above, below), strict=True):
                    steps = _whole_steps(room, abs(slope))
                    shift = steps.terms.get((), 0)
                    end[steps - shift] = min(shift, end.get(steps - shift, shift))
        down, up = (chain("min", [(rest + shift).expression(OFFSET) for rest, shift in end.items()]) for end in ends)
        return all_of(tests), apply("neg", down), up


def _whole_steps(room: Poly, step: int) -> Poly:
    """Rounded down."""
    if step == 1:
        return room
    size, divisor = room.expression(OFFSET), Const(step, OFFSET)
    return polynomial(apply("/", apply("-", size, apply("modulo", size, divisor)), divisor))
