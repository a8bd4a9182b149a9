"""Which scratch variables hold a value that is still needed."""

from __future__ import annotations

from fortlane.compiler.analysis.dataflow import Backward
from fortlane.compiler.ir import Assign, Block, Body, Declare, Do, Foreign, If, Masked, Stmt, Variable
from fortlane.compiler.ir.walk import escapes, find_all, reads, remembered, statements, transform

Live = frozenset[Variable]


class Liveness(Backward[Variable]):
    """The scratch variables that are live at each statement. What only feeds dead ones is dead. Lanes is one trip."""

    def is_dead(self, stmt: Stmt) -> bool:
        return isinstance(stmt, Assign) and stmt.target.root.is_scratch and stmt.target.root not in self.after[stmt]

    def transfer(self, stmt: Stmt, facts: Live) -> Live:
        if self.is_dead(stmt):
            return facts
        if isinstance(stmt, Assign) and not stmt.target.indices and len(stmt.target.parts) == 1:
            facts -= {stmt.target.root}
        elif isinstance(stmt, Declare):
            facts = facts.difference(stmt.variables)
        return facts | _scratch_read(stmt)

    def next_trip(self, loop: Do, facts: Live) -> Live:
        return facts - {loop.index}


@remembered
def _scratch_read(stmt: Stmt) -> Live:
    return frozenset(variable for variable in reads(stmt) if variable.is_scratch)


def without_dead_code(body: Body) -> Body:
    """Drop the assignments that nothing needs, and the constructs that this leaves empty."""
    while True:
        liveness, count, loops = Liveness(body), len(statements(body)), find_all(body, Do)
        needless = {stmt for stmt in statements(body) if liveness.is_dead(stmt)}
        dead_indices = {loop.index for loop in loops if loop.index.is_scratch}
        dead_indices -= {loop.index for loop in loops if loop.index in liveness.after[loop]}

        def kept(stmt: Stmt, needless: set[Stmt] = needless, dead_indices: set[Variable] = dead_indices) -> Body:
            match stmt:
                case If() if _is_empty(stmt.then) and _is_empty(stmt.otherwise):
                    return ()
                case Do() if _is_empty(stmt.body) and stmt.index in dead_indices:
                    return ()
                case Masked() | Foreign() if _is_empty(stmt.body):
                    return stmt.body
                case Block() if stmt.label not in escapes(stmt.body):
                    return stmt.body
            return () if stmt in needless else (stmt,)

        body = transform(body, kept)
        if len(statements(body)) == count:
            return body


def _is_empty(body: Body) -> bool:
    return all(isinstance(stmt, Declare) for stmt in body)
