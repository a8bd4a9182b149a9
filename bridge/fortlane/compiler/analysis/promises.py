"""What `cache=` and the code's own OpenMP clauses promise of the variables that the analysis cannot prove safe.

A clause is true of the code's own threads, which is less than a promise: a thread may keep a generator or a running
value in its copy. So it counts only for a variable that is used as scratch, as a cache, or by one iteration at a time.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Literal

from fortlane.compiler.analysis.accesses import Access
from fortlane.compiler.analysis.accumulation import are_distinct
from fortlane.compiler.analysis.dataflow import computed_from
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.ir import Assign, Attr, Body, Do, If, Label, Path, Repeat, Stmt, Variable, path_name, ref
from fortlane.compiler.ir.expressions import declared_path
from fortlane.compiler.ir.walk import bodies, escapes, find_all, reads, statements, target_of, variables, written
from fortlane.errors import InlinedLocation

Promise = Literal["private", "cache", "independent"]
Found = Mapping[Path, Sequence[Access]]


class Carried:
    """The variables of a body that may carry values from one run of it to the next, and how it uses them."""

    def __init__(self, body: Body, found: Found, results: Collection[Variable] = ()) -> None:
        """`results` are the other variables that outlast the body."""
        self._body, self._found, self._results = body, found, set(results)

    def stale_reads(self, path: Path) -> list[Access]:
        """Return the reads that are certain to see an earlier value of something that the body may change."""
        accesses = self._found[path]
        writes = [access.ref for access in accesses if access.is_write]
        stale = (access for access in accesses if access.is_exposed and not access.may_follow(accesses))
        return [read for read in stale if not all(are_distinct(write, read.ref) for write in writes)]

    def is_recurrence(self, path: Path) -> bool:
        """Return whether a new value of a variable may be computed from the one that it had before the body."""
        return path[0] in self._derived({access.stmt for access in self._found[path] if access.is_exposed})

    def _derived(self, readers: Collection[Stmt]) -> set[Variable]:
        """Return the variables that are computed from what these statements read."""
        assignments = find_all(self._body, Assign)
        return computed_from((stmt.target.root for stmt in assignments if stmt in readers), assignments)

    @cached_property
    def consulting(self) -> set[Stmt]:
        """The statements that are certain to read an earlier value."""
        return {read.stmt for path in self._found for read in self.stale_reads(path)}

    @cached_property
    def skippable(self) -> list[Stmt]:
        """The statements that such a value may cause to be skipped."""
        derived, found = self._derived(self.consulting), list[Stmt]()

        def visit(body: Body) -> set[Label]:
            """Return the labels to which such a value may cause a jump from the body."""
            jumps: set[Label] = set()
            for stmt in body:
                if jumps or (bodies(stmt) and (stmt in self.consulting or reads(stmt) & derived)):
                    found.append(stmt)
                    jumps |= escapes([stmt])
                elif inner := set().union(*map(visit, bodies(stmt))):
                    found.extend([stmt] if isinstance(stmt, Do | Repeat) else [])
                    jumps |= inner & escapes([stmt])
            return jumps

        visit(self._body)
        return found

    @cached_property
    def keys(self) -> dict[Path, set[Variable]]:
        """The variables that tell a cache what it holds, each with those whose renewal its old value may skip."""
        stale = {path: found for path in self._found if (found := self.stale_reads(path))}
        values, keys = {path[0] for path in self._found.keys() - stale.keys()}, {}
        for path in (path for path in stale if isinstance(stale[path][0].stmt, If)):
            skipped = statements(Carried(self._body, {path: self._found[path]}).skippable)
            renewed = written(skipped)
            if {read.stmt for read in stale[path]} <= set(skipped) and renewed & values and not renewed & self._results:
                keys[path] = renewed
        return keys

    @property
    def is_cache(self) -> bool:
        """Whether every variable is such a key, or is set before it is read unless a key says that it need not be."""
        return bool(self.keys) and not any(map(self.stale_reads, self._found.keys() - self.keys.keys()))


class Promises:
    """The promises that hold in one loop besides `private=` and `independent=`. `failed` has no role without them."""

    def __init__(self, loop: Do, entry: Entry, failed: Found, results: Collection[Variable]) -> None:
        self._loop, self._entry, self._failed = loop, entry, failed
        is_shared_out = entry.clauses and (loop.at, loop.index.name) in entry.clauses.loops
        self._clauses = entry.clauses if is_shared_out else None
        own = {path: accesses for path, accesses in failed.items() if self._is_threads_own(path)}
        self._own = Carried(loop.body, own, results)
        self.carried = Carried(loop.body, failed, results)

    def of(self, path: Path) -> Promise | None:
        if self.is_cached(path):
            return "cache"
        if not self._clauses or not self._is_threads_own(path):
            return "independent" if self.is_independent(self._failed[path]) else None
        own, root = self._own, _declared(path[0])
        if own.consulting:  # whether any variable is set before it is read may then depend on an earlier iteration
            return "cache" if own.is_cache and not own.is_recurrence(path) else None
        # A copy that has no value when the loop starts cannot have been meant to keep one.
        may_keep = own.is_recurrence(path) and not (self._clauses.is_undefined(root) and path[-1].dims)
        is_scratch = not may_keep or (bool(path[-1].dims) and self._starts_afresh(self._failed[path]))
        return "private" if is_scratch else None

    def is_cached(self, path: Path) -> bool:
        """Return whether `cache=` names a variable, or a procedure that holds all the writes to it."""
        names, writes = set(self._entry.cache), (access for access in self._failed[path] if access.is_write)
        if path[0].has(Attr.CACHED) or not names.isdisjoint(names_of(path)):
            return True
        is_saved = path[0].storage in ("module", "common") or path[0].has(Attr.SAVE)
        kernel = self._entry.kernel.rpartition("::")[2]
        return is_saved and all(not names.isdisjoint(callers(write) or [kernel]) for write in writes)

    def is_independent(self, accesses: Sequence[Access]) -> bool:
        """Return whether the loop's directive says that iterations do not meet in a variable that threads share."""
        clauses, path = self._clauses, accesses[0].ref.path
        if not clauses or self._is_threads_own(path) or clauses.is_reduced(_declared(path[0])):
            return False
        if any(clauses.is_synchronised(access.stmt.at) for access in accesses) or self._surely_meet(accesses):
            return False
        for access in accesses:
            sources = self._sources(_subscript_variables(access))
            if any(clauses.differs_by_thread(_declared(source)) and self._is_unset(source) for source in sources):
                return False  # as in `work(k, thread)`
            if access.is_write and self._loop.index not in sources:
                return False
        return True

    def _is_threads_own(self, path: Path) -> bool:
        return bool(self._clauses and self._clauses.is_threads_own(_declared(path[0])))

    def _is_unset(self, variable: Variable) -> bool:
        """Return whether the loop may read a variable as it was before."""
        unproved = (path for path in self._failed if path[0] is variable)
        return variable not in self._definitions or any(self.of(path) != "private" for path in unproved)

    @staticmethod
    def _starts_afresh(accesses: Sequence[Access]) -> bool:
        """Return whether the first access is a write that does not read the variable, as when scratch is cleared."""
        return accesses[0].is_write and accesses[0].ref.root not in reads(accesses[0].stmt)

    def _surely_meet(self, accesses: Sequence[Access]) -> bool:
        """Return whether the analysis has seen all there is to see: plain subscripts in statements that always run."""
        index = ref(self._loop.index)
        always = (access for access in accesses if access.stmt in self._loop.body and len(access.ref.parts) == 1)
        plain = [access for access in always if all(set(place.atoms) <= {index} for place in access.subscripts)]
        return any(write.is_write and write.subscripts != other.subscripts for write in plain for other in plain)

    @cached_property
    def _definitions(self) -> dict[Variable, set[Variable]]:
        """The variables from which each one that the loop sets is computed."""
        found: dict[Variable, set[Variable]] = defaultdict(set)
        for stmt in statements(self._loop.body):
            if target := target_of(stmt):
                found[target.root] |= reads(stmt)
        return dict(found)

    def _sources(self, start: Iterable[Variable]) -> set[Variable]:
        found = set(start)
        while more := set().union(*(self._definitions.get(variable, ()) for variable in found)) - found:
            found |= more
        return found


def names_of(path: Path) -> list[str]:
    """Return the names by which a promise may refer to a variable or a component."""
    parts = path_name(path).split("%")
    selector = path[0].selector if path[0].has(Attr.ASSOCIATE_NAME) else None
    behind = names_of((*selector.path, *path[1:])) if selector else []
    return [*parts, *("%".join(parts[:length]) for length in range(2, len(parts) + 1)), *behind]


def callers(access: Access) -> list[str]:
    """Return the procedures that are active at an access, the outermost first."""
    at = access.stmt.at
    return [name for name, _ in at.calls] if isinstance(at, InlinedLocation) else []


def _subscript_variables(access: Access) -> frozenset[Variable]:
    selector = access.ref.root.selector
    return variables(*access.ref.indices, *(selector.indices if selector else ()))


def _declared(variable: Variable) -> Variable:
    """Return the variable of which this is a component or another name."""
    return declared_path((variable,))[0]
