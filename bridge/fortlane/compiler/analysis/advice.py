"""Decide which promise a refusal may propose. A false promise is a race, so there must be reason to believe it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from fortlane.compiler.analysis.accesses import Access, declared_box
from fortlane.compiler.analysis.accumulation import accumulation, are_distinct
from fortlane.compiler.analysis.call_graph import reachable
from fortlane.compiler.analysis.symbolic.boxes import small_bounds
from fortlane.compiler.ir import Apply, Assign, Attr, Const, Do, Expr, Path, Ref, Variable, ref
from fortlane.compiler.ir.shapes import has_unknown_size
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
            elif isinstance(stmt, Assign):
                self._definitions[stmt.target.root].append(stmt.value)

    def may_be_independent(self, accesses: Sequence[Access]) -> bool:
        """Return whether an index table, such as a permutation, picks each iteration's elements, and none is a sum."""
        writes = [access for access in accesses if access.is_write]
        sums = (w for w in writes if accumulation(w.stmt) or any(is_updated(read, [w], False) for read in accesses))
        if any(
            not read.may_follow(accesses) for w in sums for read in accesses if read.ref == w.ref and read.is_exposed
        ):
            return False
        meeting = (access for access in accesses if not all(are_distinct(access.ref, write.ref) for write in writes))
        picked = [frozenset().union(*(self._entries(place, ()) for place in access.ref.indices)) for access in meeting]
        # Entries that the index itself picks must be the same, while those that temporaries pick may only seem not to.
        direct = {frozenset(entry for entry in found if self._index in variables(entry)) for found in picked}
        return all(picked) and len({frozenset(entry.path for entry in found) for found in picked}) == len(direct) == 1

    def may_be_private(self, accesses: Sequence[Access]) -> bool:
        """Return whether a variable is read, each read may follow a write, and it holds no results of the loop."""
        found = [access for access in accesses if not access.is_write]
        is_placed = any(ref(self._index) in place.atoms for access in accesses for place in access.subscripts)
        is_written_first = all(read.may_follow(accesses) for read in found) and _may_cover(accesses)
        is_scratch = bool(found) and not is_placed and is_written_first and not self._may_be_output(accesses)
        return is_scratch and not why_not_copied(accesses[0].ref.path)

    def _may_be_output(self, accesses: Sequence[Access]) -> bool:
        """Return whether a large array outlasts the routine, and each iteration writes elements that its data pick."""
        array = accesses[0].ref.path
        is_lasting = array[0].storage != "local" or any(
            part.has(Attr.POINTER, Attr.SAVE, Attr.ASSOCIATE_NAME) for part in array
        )
        places = (variables(*access.ref.indices) for access in accesses if access.is_write)
        is_picked = all(not self._moving.isdisjoint(place) for place in places)
        return is_lasting and is_picked and small_bounds(declared_box(accesses[0].ref)) is None

    def _entries(self, subscript: Expr, seen: tuple[Variable, ...]) -> frozenset[Ref]:
        """Return the iteration's own entries of integer tables from which a subscript follows, one to one."""
        if subscript.type.base != "integer" or (isinstance(subscript, Apply) and subscript.name not in _ONE_TO_ONE):
            return frozenset()
        if not isinstance(subscript, Ref):
            return frozenset().union(*(self._entries(operand, seen) for operand in expressions(subscript)))
        if subscript.indices and subscript.root not in self._definitions:
            is_own = not self._moving.isdisjoint(variables(*subscript.indices))
            return frozenset([subscript] if is_own else [])
        values = [] if subscript.root in seen or len(seen) > 8 else self._definitions.get(subscript.root, [])
        return frozenset().union(*(self._entries(value, (*seen, subscript.root)) for value in values))

    @cached_property
    def _moving(self) -> set[Variable]:
        """The loop's index, and the variables that are computed from it."""
        users = defaultdict(list)
        for variable, values in self._definitions.items():
            for source in variables(*values):
                users[source].append(variable)
        return set(reachable(self._index, users.__getitem__))


def why_not_copied(path: Path) -> str:
    """Return why a thread cannot have a copy of a variable, or an empty string if it can."""
    if len(path) > 1 and not path[0].is_scratch and path[0].storage != "local":
        return f"`{path[0].name}` is an array of structures that is not local"
    if has_unknown_size(path[-1]):
        return f"a dummy whose last extent is {'*' if path[-1].dims[-1].assumed_size else 1} may have any size"
    return ""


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
