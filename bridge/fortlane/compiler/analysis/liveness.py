"""Which scratch variables hold a value that is still needed."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from fortlane.compiler.analysis.dataflow import Backward
from fortlane.compiler.analysis.speculation import is_in_bounds
from fortlane.compiler.ir import (
    Assign,
    Block,
    Body,
    Declare,
    Do,
    Foreign,
    If,
    Masked,
    Ref,
    Stmt,
    Variable,
    ref,
    scratch,
)
from fortlane.compiler.ir.walk import (
    escapes,
    find_all,
    passed_by_address,
    reads,
    references,
    remembered,
    replacing,
    rewrite_all,
    statements,
    substitute,
    target_of,
    transform,
)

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


class LocalLiveness:
    """The same for the scalars of a loop that nothing needs after it, and for such arrays with constant subscripts."""

    def __init__(self, loop: Do, is_kept: Callable[[Variable], bool]) -> None:
        self._loop = loop
        everything = statements(loop.body)
        found = [element for stmt in everything for element in (*references(stmt), target_of(stmt)) if element]
        whole = {element.root for element in found if not is_in_bounds(element)}
        whole.update(path[0] for path in passed_by_address(loop.body))
        own = (element for element in dict.fromkeys(found) if element.root not in whole)
        self._followed = {element: None for element in own if element.root.is_scratch or not is_kept(element.root)}

    def follows(self, element: Ref) -> bool:
        return element in self._followed and element.root is not self._loop.index

    @cached_property
    def _twins(self) -> dict[Ref, Variable]:
        return {element: scratch(element.root.name, element.type) for element in self._followed}

    @cached_property
    def _mirror(self) -> tuple[Liveness, dict[Stmt, Stmt]]:
        """The liveness in a copy of the loop that has scratch for them all, and the copy of each statement."""
        scalars = {element.root: twin for element, twin in self._twins.items() if element == ref(element.root)}
        elements = replacing({part: ref(twin) for part, twin in self._twins.items() if part.root not in scalars})
        copy = substitute(rewrite_all((self._loop,), elements), scalars)
        return Liveness(copy), dict(zip(statements([self._loop]), statements(copy), strict=True))

    def is_live_after(self, element: Ref, stmt: Stmt) -> bool:
        liveness, copies = self._mirror
        return self._twins[element] in liveness.after[copies[stmt]]

    def lives_within(self, element: Ref, stmt: Stmt) -> bool:
        """Return whether no value of an element enters a statement or outlasts it."""
        liveness, copies = self._mirror
        return self._twins[element] not in liveness.before[copies[stmt]] | liveness.after[copies[stmt]]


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
        # An array that a branch allocates may be used after it.
        needed = {stmt for stmt in find_all(body, Declare) if not liveness.after[stmt].isdisjoint(stmt.variables)}

        def kept(
            stmt: Stmt,
            needless: set[Stmt] = needless,
            dead_indices: set[Variable] = dead_indices,
            needed: set[Declare] = needed,
        ) -> Body:
            match stmt:
                case If() if _is_empty(stmt.then) and _is_empty(stmt.otherwise):
                    return tuple(inner for inner in (*stmt.then, *stmt.otherwise) if inner in needed)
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
