"""Put the definitions of integer temporaries into the subscripts that use them.

The emitter can then see that the lanes' elements are adjacent, or that two elements of one lane are.
"""

from __future__ import annotations

from fortlane.compiler.analysis.dataflow import KnownValues, unaffected
from fortlane.compiler.analysis.liveness import without_dead_code
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.ir import Apply, Assign, Block, Body, Do, Expr, If, Ref, Repeat, Stmt, Variable, ref
from fortlane.compiler.ir.fold import convert
from fortlane.compiler.ir.walk import (
    INQUIRIES,
    declared,
    map_children,
    map_expressions,
    replaced,
    rewrite,
    variables,
    written,
)
from fortlane.compiler.lanes.target import LANE

Definitions = dict[Variable, Expr]
_MOST_TERMS = 6


def with_subscripts_spelt_out(body: Body) -> Body:
    definitions = _Definitions()
    definitions.sequence(body, {})
    return without_dead_code(replaced(body, definitions.changes))


class _Definitions(KnownValues[Variable, Expr]):
    """Carries the variables that are a polynomial in scalars, of which one is the lane, or a scalar plus a constant."""

    def __init__(self) -> None:
        super().__init__()
        self.changes: dict[Stmt, Body] = {}

    def loop(self, loop: Do | Repeat, state: Definitions) -> Definitions | None:
        state = unaffected(state, written([loop]) | declared([loop]))
        self.sequence(loop.body, dict(state))
        return state if isinstance(loop, Do) else None

    def transfer(self, stmt: Stmt, state: Definitions) -> Definitions:
        after = unaffected(state, written([stmt]) | declared([stmt])) if not isinstance(stmt, If | Block) else state
        if not isinstance(stmt, Assign):
            return after

        def spelt(expr: Expr) -> Expr:
            return rewrite(expr, lambda part: state.get(part.root, part) if isinstance(part, Ref) else part)

        def in_subscripts(expr: Expr) -> Expr:
            return map_children(expr, spelt) if isinstance(expr, Ref) else map_children(expr, in_subscripts)

        if state and (new := map_expressions(stmt, in_subscripts)) is not stmt:
            self.changes[stmt] = (new,)
        target = stmt.target
        if (
            target == ref(target.root)
            and target.root.is_scratch
            and target.type.base == stmt.value.type.base == "integer"
        ):
            value = convert(spelt(stmt.value), target.type)
            if target.root not in variables(value) and _is_telling(polynomial(value)):
                after[target.root] = value
        return after


def _is_telling(value: Poly) -> bool:
    if not all(isinstance(atom, Ref | Apply) and is_safe(atom) and not _is_computed(atom) for atom in value.atoms):
        return False
    return len(value.terms) <= _MOST_TERMS and (
        ref(LANE) in value.atoms or len(value.atoms) == 1 == max(map(len, value.terms))
    )


def _is_computed(atom: Expr) -> bool:
    return isinstance(atom, Apply) and atom.name not in INQUIRIES
