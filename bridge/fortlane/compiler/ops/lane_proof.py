"""The proof that a vector kernel treats its lanes separately."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from fortlane.compiler.analysis.accesses import Access, Accesses
from fortlane.compiler.analysis.accumulation import accumulation
from fortlane.compiler.analysis.boxes import at_most
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.ir import (
    Apply,
    Assign,
    Attr,
    Body,
    Const,
    Declare,
    Do,
    Expr,
    Part,
    Path,
    Ref,
    Repeat,
    Stmt,
    Strategy,
    Variable,
    path_name,
)
from fortlane.compiler.ir.fold import fold
from fortlane.compiler.ir.walk import (
    declared,
    escapes,
    expressions,
    inputs,
    map_children,
    mentioned,
    statements,
    transform,
    variables,
    written,
)
from fortlane.errors import UnsafeKernelError

REMEDY = "Work on lane `i` only inside `do i = first, last`, or on the section `first:last`."
COMBINING = "A sum, minimum or maximum over lanes may only go into a shared one of the same kind."


@dataclass
class LaneProof:
    """`single` names the loops that become one trip. `lane_arrays` gives an array's lane dimension and stand-in."""

    body: Body
    structures: Variable
    first: Ref
    last: Ref
    single: set[tuple[object, Variable]] = field(default_factory=set)
    lane_arrays: dict[Variable, tuple[int, Variable]] = field(default_factory=dict)
    reordered: set[Strategy] = field(default_factory=set)

    def check(self) -> None:
        found = Accesses(self.body, set(mentioned(self.body)))
        width = polynomial(self.last) - polynomial(self.first)
        self.loops = {
            loop
            for loop, inner in found.inner.items()
            if inner.step in (1, -1) and (inner.last - inner.first) * (inner.step or 1) == width
        }
        self.single = {(loop.at, loop.index) for loop in self.loops}
        for loop in self.loops:
            if escapes(loop.body) or any(stmt in self.loops for stmt in statements(loop.body)):
                raise UnsafeKernelError(
                    "this loop over lanes ends early, or holds another, so its lanes depend on each other.",
                    loop.at,
                    REMEDY,
                )
        for path, accesses in found.by_path.items():
            if path[0] is self.structures:
                self._check_member(accesses)
        for path, accesses in found.by_path.items():
            if path[0] is not self.structures and any(access.is_write for access in accesses):
                self._check_variable(path, accesses)
        self._check_limits(found)

    def _lane(self, access: Access) -> Poly | None:
        """The lane that the loop around an access is at."""
        inner = next((loop for loop in access.loops if loop.loop in self.loops), None)
        if inner is None:
            return None
        return Poly.atom(inner.symbol) - (inner.first if inner.step == 1 else inner.last) + polynomial(self.first)

    def _check_member(self, accesses: list[Access]) -> None:
        for access in accesses:
            if len(access.ref.parts[-1].subscripts) != len(access.ref.path[-1].dims) or access.subscripts[
                -len(access.ref.path[-1].dims)
            ] != self._lane(access):
                cause = f"`{path_name(access.ref.path[1:])}` may be touched at a lane that is not this particle's."
                raise UnsafeKernelError(cause, access.stmt.at, REMEDY)

    def _check_variable(self, path: Path, accesses: list[Access]) -> None:
        root, name = path[0], path_name(path)
        inside = [access for access in accesses if self._lane(access)]
        outside = [access for access in accesses if not self._lane(access)]
        indices = {loop.index for loop in self.loops}
        if not root.is_scratch:
            if self._keep_their_order(accesses):
                return
            updates = (access.stmt for access in accesses if access.ref.type.base in ("real", "complex"))
            self.reordered |= {update.pinned for update in updates if isinstance(update, Assign) and _is_sum(update)}
            stray = next((access for access in accesses if not _is_update(access)), None)
            stray = stray or next((access for access in outside if not self._adds_partial_results(access.stmt)), None)
            if stray:
                raise UnsafeKernelError(
                    f"`{name}` is shared, and this is not a sum over the lanes, so it would depend on their number.",
                    stray.stmt.at,
                    REMEDY,
                )
        elif root.has(Attr.DRAW_COUNTER):
            return  # with `random=`, every back end gives each particle a call of its own
        elif (root in indices or any(access.is_write for access in inside)) and not self._is_lane_array(
            path, inside, outside
        ):
            forgetful = transform(self.body, lambda s: self._forgetting(s, root))
            reads = Accesses(forgetful, {root}).by_path[path]
            fresh = root in declared(self.loops)
            stale = next((variable for variable in reads if not variable.is_write and not variable.is_covered), None)
            if stale and not fresh and not self._is_partial_result(root):
                cause = f"`{name}` combines lanes here, or carries a value from one to another."
                raise UnsafeKernelError(cause, stale.stmt.at, f"{REMEDY} {COMBINING}")

    def _keep_their_order(self, accesses: list[Access]) -> bool:
        """Whether all lie in one rising loop over lanes that runs once, so that they come particle by particle."""
        around, *others = {access.loops[0] if access.loops else None for access in accesses}
        repeated = (
            inner for stmt in statements(self.body) if isinstance(stmt, Repeat) for inner in statements(stmt.body)
        )
        return not others and around is not None and around.step == 1 and around.loop in self.loops - set(repeated)

    def _forgetting(self, stmt: Stmt, variable: Variable) -> list[Stmt]:
        if not isinstance(stmt, Do) or (stmt.at, stmt.index) not in self.single or variable not in written([stmt]):
            return [stmt]
        forget = Declare(stmt.at, (variable,))
        return [replace(stmt, body=stmt.body if variable is stmt.index else (forget, *stmt.body)), replace(forget)]

    def _is_lane_array(self, path: Path, inside: list[Access], outside: list[Access]) -> bool:
        array = path[0]
        for place in range(len(array.dims) * (len(path) == 1)):
            shifts = {access.subscripts[place] - (self._lane(access) or 0) for access in inside}
            fills = all(access.is_write and self._fills(access, place) for access in outside)
            if len(shifts) == 1 and set(shifts.pop().atoms) <= {self.first} and fills:
                self.lane_arrays[array] = place, replace(array, dims=(*array.dims[:place], *array.dims[place + 1 :]))
                return True
        return False

    def _fills(self, write: Access, place: int) -> bool:
        """Whether it gives every lane the same value, as in `force = 0`."""
        span, dim = write.span(write.subscripts[place]), write.ref.root.dims[place]
        loop = next((loop.loop for loop in write.loops if loop.symbol in write.subscripts[place].atoms), None)
        if not (span and loop and dim.lower and dim.upper and isinstance(write.stmt, Assign)):
            return False
        alone = [stmt for stmt in statements(loop.body) if not isinstance(stmt, Do | Declare)] == [write.stmt]
        whole = at_most(span[0], polynomial(dim.lower)) and at_most(polynomial(dim.upper), span[1])
        return alone and whole and loop.index not in variables(write.stmt.value)

    def _uses(self, variable: Variable) -> Iterator[tuple[Stmt, bool]]:
        within = {stmt for loop in self.loops for stmt in statements(loop.body)}
        for stmt in statements(self.body):
            if variable in variables(*inputs(stmt)) or (isinstance(stmt, Assign) and stmt.target.root is variable):
                yield stmt, stmt in within

    def _is_partial_result(self, variable: Variable) -> bool:
        """A local sum, minimum or maximum over the lanes, which only goes into a shared one of the same kind."""
        operations = set()
        for stmt, within in self._uses(variable):
            update = accumulation(stmt)
            if not isinstance(stmt, Assign) or variable.dims:
                return False
            if stmt.target.root is variable and not within:
                start = fold(stmt.value)
                operations.add(
                    "sum" if _is_zero(start) and not variables(start) else "other" if not variables(start) else "?"
                )
                continue
            is_sound = within if stmt.target.root is variable else not within and self._hands_over(stmt, variable)
            if not update or not is_sound:
                return False
            operations.add(f"by {update.operation}")
        kinds = {each for each in operations if each.startswith("by")}
        return len(kinds) == 1 and "?" not in operations and (kinds != {"by sum"} or "other" not in operations)

    def _hands_over(self, stmt: Assign, variable: Variable) -> bool:
        """Whether it accumulates a partial result into a shared variable, and makes no other use of it."""
        update, target = accumulation(stmt), stmt.target
        if not update or target.root.is_scratch or variable in variables(*target.indices):
            return False
        terms = (term for _, term in update.terms if variable in variables(term))
        return all(self._partial_result_in(term, update.operation) is variable for term in terms)

    def _adds_partial_results(self, stmt: Stmt) -> bool:
        update = accumulation(stmt)
        if update is None or update.operation != "sum":
            return update is not None  # repeating a minimum or a maximum does no harm
        found = (self._partial_result_in(term, "sum") for _, term in update.terms)
        return all(variable and self._is_partial_result(variable) for variable in found)

    def _partial_result_in(self, term: Expr, operation: str) -> Variable | None:
        """The one variable from the loops over lanes, if a term is just that or, in a sum, a multiple of it."""
        counted = {variable for loop in self.loops for variable in written(loop.body)}
        if isinstance(term, Ref):
            return term.root if term.root in counted else None
        if not isinstance(term, Apply) or operation != "sum":
            return None
        varying = [operand for operand in expressions(term) if variables(operand) & counted]
        divided = term.name == "/" and term.type.base == "real" and varying == [term.args[0]]
        return (
            self._partial_result_in(varying[0], operation)
            if len(varying) == 1 and (term.name == "*" or divided)
            else None
        )

    def _check_limits(self, found: Accesses) -> None:
        """`first`, `last` and positions counted from `first` differ between the drivers, so may only pick lanes."""
        relative = {self.first.root, self.last.root}
        relative |= {
            loop.index
            for loop in self.loops
            if found.inner[loop].first not in (polynomial(self.first), polynomial(self.last))
        }

        def without_lanes(expr: Expr) -> Expr:
            if isinstance(expr, Ref) and (expr.root is self.structures or expr.root in self.lane_arrays):
                place = self.lane_arrays[expr.root][0] if expr.root in self.lane_arrays else 0
                last = expr.parts[-1]
                expr = Ref(
                    (*expr.parts[:-1], Part(last.variable, (*last.subscripts[:place], *last.subscripts[place + 1 :])))
                )
            return map_children(expr, without_lanes)

        present = set(mentioned(self.body))
        for stmt in statements(self.body):
            used = (
                [*inputs(stmt)[len(stmt.target.indices) :], stmt.target] if isinstance(stmt, Assign) else inputs(stmt)
            )
            inner = {
                inner.loop.index
                for inner in found.inner.values()
                if inner.loop in self.loops and stmt in statements(inner.loop.body)
            }
            culprits = variables(*map(without_lanes, used)) & (
                relative - {loop.index for loop in self.loops} | (relative & inner)
            )
            sizes_lanes = isinstance(stmt, Declare) and all(
                v in self.lane_arrays or v not in present for v in stmt.variables
            )
            if stmt not in self.loops and not sizes_lanes and culprits:
                name = min(
                    variable.name for variable in culprits & {self.first.root, self.last.root} or [self.first.root]
                )
                raise UnsafeKernelError(
                    f"this depends on `{name}` other than by picking lanes, so it would depend on the driver.",
                    stmt.at,
                    REMEDY,
                )


def _is_sum(stmt: Stmt) -> bool:
    update = accumulation(stmt)
    return update is not None and update.operation == "sum"


def _is_update(access: Access) -> bool:
    stmt = access.stmt
    return isinstance(stmt, Assign) and stmt.target.path == access.ref.path and accumulation(stmt) is not None


def _is_zero(expr: Expr) -> bool:
    while isinstance(expr, Apply) and expr.name in ("real", "cmplx", "int") and expr.args[0] and not any(expr.args[1:]):
        expr = expr.args[0]
    return isinstance(expr, Const) and float(expr.value) == 0
