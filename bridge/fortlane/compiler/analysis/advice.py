"""Decide which promise a refusal may propose. A false promise is a race, so there must be reason to believe it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from fortlane.compiler.analysis.accesses import Access
from fortlane.compiler.analysis.accumulation import accumulation
from fortlane.compiler.ir import Apply, Assign, Const, Do, Expr, Ref, Variable, ref
from fortlane.compiler.ir.walk import expressions, is_constant, reads, statements, variables

_ONE_TO_ONE = ("+", "-", "*", "neg", "()", "int")


class Advice:
    """Judges whether `independent=` or `private=` may be true of a variable in one loop."""

    def __init__(self, loop: Do) -> None:
        self._index = loop.index
        self._definitions: dict[Variable, list[Expr]] = defaultdict(list)
        for stmt in statements(loop.body):
            if isinstance(stmt, Do):
                self._definitions[stmt.index].append(stmt.first)
            elif isinstance(stmt, Assign) and not stmt.target.indices:
                self._definitions[stmt.target.root].append(stmt.value)

    def may_be_independent(self, accesses: Sequence[Access]) -> bool:
        """Return whether an index table, such as a permutation, picks each iteration's elements, and none is a sum."""
        writes = [access for access in accesses if access.is_write]
        if any(accumulation(write.stmt) or is_updated(read, [write], False) for write in writes for read in accesses):
            return False
        tables = {frozenset().union(*(self._entries(place, ()) for place in access.ref.indices)) for access in accesses}
        return len(tables) == 1 and bool(tables.pop())

    def may_be_private(self, accesses: Sequence[Access]) -> bool:
        """Return whether a variable is read, each read may follow a write, and no subscript holds the loop's index."""
        found = [access for access in accesses if not access.is_write]
        is_placed = any(ref(self._index) in place.atoms for access in accesses for place in access.subscripts)
        is_written_first = all(read.may_follow(accesses) for read in found) and _may_cover(accesses)
        return bool(found) and not is_placed and is_written_first

    def _entries(self, subscript: Expr, seen: tuple[Variable, ...]) -> frozenset[Ref]:
        """Return the iteration's own entries of integer tables from which a subscript follows, one to one."""
        if subscript.type.base != "integer" or (isinstance(subscript, Apply) and subscript.name not in _ONE_TO_ONE):
            return frozenset()
        if not isinstance(subscript, Ref):
            return frozenset().union(*(self._entries(operand, seen) for operand in expressions(subscript)))
        if subscript.indices:
            is_own = self._index in self._sources(variables(*subscript.indices))
            return frozenset([subscript] if is_own else [])
        values = [] if subscript.root in seen or len(seen) > 8 else self._definitions[subscript.root]
        return frozenset().union(*(self._entries(value, (*seen, subscript.root)) for value in values))

    def _sources(self, start: frozenset[Variable]) -> set[Variable]:
        found = set(start)
        while more := variables(*(value for variable in found for value in self._definitions[variable])) - found:
            found |= more
        return found


def _may_cover(accesses: Sequence[Access]) -> bool:
    """Return whether the writes may serve all the reads. A flag that is only ever set should outlast its iteration."""
    writes = [access for access in accesses if access.is_write]
    values = {write.stmt.value if isinstance(write.stmt, Assign) else None for write in writes}
    if len(values) == 1 and isinstance(values.pop(), Const) and not any(write.ref.indices for write in writes):
        return False
    fixed = {access.ref for access in accesses if not access.is_write and all(map(is_constant, access.ref.indices))}
    return any(write.loops for write in writes) or len(writes) >= len(fixed)


def is_updated(read: Access, writes: Sequence[Access], at_once: bool = True) -> bool:
    """Return whether a read feeds a store to the same element: by a temporary, or with `at_once` in one statement."""
    stmt = read.stmt
    held = stmt.target.root if isinstance(stmt, Assign) and not read.is_write and not stmt.target.indices else None
    later = (write for write in writes if write.subscripts and write.ref == read.ref and held in reads(write.stmt))
    return (at_once and any(write.stmt is stmt for write in writes)) or any(later)
