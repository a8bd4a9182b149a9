"""The range of a loop's index within which guarded elements exist, so that all lanes may load them without a mask."""

from __future__ import annotations

from dataclasses import dataclass, field

from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.analysis.speculation import is_present
from fortlane.compiler.ir import OFFSET, Body, Const, Do, Expr, If, Ref, Repeat, Stmt, ref
from fortlane.compiler.ir.fold import all_of, apply, chain
from fortlane.compiler.ir.shapes import all_bounds, has_unknown_size
from fortlane.compiler.ir.walk import bodies, declared, escapes, inputs
from fortlane.compiler.lanes.divergence import Divergence


@dataclass
class IndexRange:
    """The elements of a loop that all lanes load, and the range of its index for which they exist."""

    loop: Do
    streamed: bool  # whether adjacent elements that no mask guards are best loaded where they are used
    assumed: list[Ref] = field(default_factory=list)  # loaded by all lanes, even if their iterations would not

    def __post_init__(self) -> None:
        self._facts = Divergence(self.loop.body, self.loop.index, declared(self.loop.body))
        self.masked: set[Stmt] = set()  # the statements that some lanes may skip
        self.switched: set[Stmt] = set()  # the statements that a uniform test may skip for all lanes
        self._visit(self.loop.body, False, False)

    def _visit(self, body: Body, is_masked: bool, is_switched: bool) -> None:
        facts = self._facts
        self.switched.update(body if is_switched else ())
        for stmt in body:
            if is_masked:
                self.masked.add(stmt)
            varies = isinstance(stmt, If | Do | Repeat) and (stmt in facts.per_lane or facts.varies(*inputs(stmt)))
            leaves = bool(bodies(stmt) and escapes([stmt]) & facts.divergent)
            masks = varies or (leaves and isinstance(stmt, Do | Repeat))
            for inner in bodies(stmt):
                self._visit(inner, is_masked or masks, is_switched or (isinstance(stmt, If) and not varies))
            is_masked = is_masked or leaves

    def _slopes(self, element: Ref) -> list[int | None]:
        return [polynomial(subscript).slope(ref(self.loop.index)) for subscript in element.indices]

    def is_streamed(self, element: Ref) -> bool:
        """Return whether the loop is streamed, and consecutive lanes take adjacent elements."""
        first, *others = self._slopes(element)
        return self.streamed and len(element.parts) == 1 and first == 1 and all(slope == 0 for slope in others)

    def can_assume(self, element: Ref) -> bool:
        """Return whether `limits` can state the range of the index for which an element exists."""
        return not has_unknown_size(element.root) and None not in self._slopes(element)

    def limits(self) -> tuple[Expr, Expr, Expr]:
        """Return the test that the assumed elements can exist, and the least and greatest index for which they do."""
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
    """Return `room/step`, rounded down."""
    if step == 1:
        return room
    size, divisor = room.expression(OFFSET), Const(step, OFFSET)
    return polynomial(apply("/", apply("-", size, apply("modulo", size, divisor)), divisor))
