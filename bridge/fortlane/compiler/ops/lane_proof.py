"""The proof that the kernel of a VECTOR_OP treats its lanes separately."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from fortlane.compiler.analysis.accesses import Access, Accesses
from fortlane.compiler.analysis.accumulation import accumulation
from fortlane.compiler.analysis.polynomial import Poly, polynomial
from fortlane.compiler.analysis.symbolic.boxes import at_most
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
    find_all,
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
    """The check of one vector kernel, which works on the lanes `first` to `last` of one of the `structures`."""

    body: Body
    structures: Variable
    first: Ref
    last: Ref
    single: set[tuple[object, Variable]] = field(default_factory=set)  # the loops over lanes, by place and index
    lane_arrays: dict[Variable, tuple[int, Variable]] = field(default_factory=dict)  # lane dimension and stand-in
    reordered: set[Strategy] = field(default_factory=set)  # the pins of the real sums whose terms change their order

    def check(self) -> None:
        """Fill in the findings, or raise UnsafeKernelError if one lane may depend on another."""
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
                cause = "this loop over lanes ends early, or holds another, so its lanes depend on each other."
                raise UnsafeKernelError(cause, loop.at, REMEDY)
        for path, accesses in found.by_path.items():
            if path[0] is self.structures:
                self._check_member(accesses)
        for path, accesses in found.by_path.items():
            if path[0] is not self.structures and any(access.is_write for access in accesses):
                self._check_variable(path, accesses)
        self._check_limits(found)

    def _lane(self, access: Access) -> Poly | None:
        """Return the current lane of the loop over lanes around an access, or None if there is no such loop."""
        inner = next((loop for loop in access.loops if loop.loop in self.loops), None)
        if inner is None:
            return None
        return Poly.atom(inner.symbol) - (inner.first if inner.step == 1 else inner.last) + polynomial(self.first)

    def _check_member(self, accesses: list[Access]) -> None:
        for access in accesses:
            rank = len(access.ref.path[-1].dims)
            if len(access.ref.parts[-1].subscripts) != rank or access.subscripts[-rank] != self._lane(access):
                cause = f"`{path_name(access.ref.path[1:])}` may be touched at a lane that is not this particle's."
                raise UnsafeKernelError(cause, access.stmt.at, REMEDY)

    def _check_variable(self, path: Path, accesses: list[Access]) -> None:
        root, name = path[0], path_name(path)
        inside = [access for access in accesses if self._lane(access)]
        outside = [access for access in accesses if not self._lane(access)]
        is_set_by_lanes = any(loop.index is root for loop in self.loops) or any(access.is_write for access in inside)
        if not root.is_scratch:
            if self._keep_their_order(accesses):
                return
            updates = (access.stmt for access in accesses if access.ref.type.base in ("real", "complex"))
            self.reordered |= {update.pinned for update in updates if isinstance(update, Assign) and _is_sum(update)}
            stray = next((access for access in accesses if not _is_update(access)), None)
            stray = stray or next((access for access in outside if not self._adds_partial_results(access.stmt)), None)
            if stray:
                cause = f"`{name}` is shared, and this is not a sum over the lanes, so it would depend on their number."
                raise UnsafeKernelError(cause, stray.stmt.at, REMEDY)
        elif root.has(Attr.DRAW_COUNTER):
            return  # with `random=`, every back end gives each particle a call of its own
        elif is_set_by_lanes and not self._is_lane_array(path, inside, outside):
            undefined = transform(self.body, lambda stmt: self._undefining(stmt, root))
            stale = next((access for access in Accesses(undefined, {root}).by_path[path] if access.is_exposed), None)
            fresh = root in declared(self.loops)
            if stale and not fresh and not self._is_partial_result(root):
                cause = f"`{name}` combines lanes here, or carries a value from one to another."
                raise UnsafeKernelError(cause, stale.stmt.at, f"{REMEDY} {COMBINING}")

    def _keep_their_order(self, accesses: list[Access]) -> bool:
        """Return whether all lie in one ascending loop over lanes that runs once, and so come in particle order."""
        around, *others = {access.loops[0] if access.loops else None for access in accesses}
        repeated = statements(find_all(self.body, Repeat))
        return not others and around is not None and around.step == 1 and around.loop in self.loops - set(repeated)

    def _undefining(self, stmt: Stmt, variable: Variable) -> list[Stmt]:
        """Declare a variable anew in each trip of a loop over lanes that writes it, and again after that loop."""
        if not isinstance(stmt, Do) or (stmt.at, stmt.index) not in self.single or variable not in written([stmt]):
            return [stmt]
        declare = Declare(stmt.at, (variable,))
        return [replace(stmt, body=stmt.body if variable is stmt.index else (declare, *stmt.body)), replace(declare)]

    def _is_lane_array(self, path: Path, inside: list[Access], outside: list[Access]) -> bool:
        """Return whether one dimension of a scratch array is the lane, and if so note it in `lane_arrays`."""
        array = path[0]
        for place in range(len(array.dims) if len(path) == 1 else 0):
            shifts = {access.subscripts[place] - (self._lane(access) or 0) for access in inside}
            fills = all(access.is_write and self._fills(access, place) for access in outside)
            if len(shifts) == 1 and set(shifts.pop().atoms) <= {self.first} and fills:
                self.lane_arrays[array] = place, replace(array, dims=(*array.dims[:place], *array.dims[place + 1 :]))
                return True
        return False

    def _fills(self, write: Access, place: int) -> bool:
        """Return whether a write gives every lane the same value, as `force = 0` does."""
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
        """Return whether a local is a reduction over the lanes that only goes into a shared one of the same kind."""
        operations, starts = set(), list[Expr]()
        for stmt, within in self._uses(variable):
            if not isinstance(stmt, Assign) or variable.dims:
                return False
            if stmt.target.root is variable and not within:
                starts.append(fold(stmt.value))
                continue
            is_sound = within if stmt.target.root is variable else not within and self._hands_over(stmt, variable)
            if not (update := accumulation(stmt)) or not is_sound:
                return False
            operations.add(update.operation)
        is_neutral = "sum" not in operations or all(map(_is_zero, starts))
        return len(operations) == 1 and not variables(*starts) and is_neutral

    def _hands_over(self, stmt: Assign, variable: Variable) -> bool:
        """Return whether a statement accumulates a partial result into a shared variable, and uses it no further."""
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
        """Return the variable from the loops over lanes that a term is, or in a sum is a multiple of."""
        counted = {variable for loop in self.loops for variable in written(loop.body)}
        if isinstance(term, Ref):
            return term.root if term.root in counted else None
        if not isinstance(term, Apply) or operation != "sum":
            return None
        varying = [operand for operand in expressions(term) if variables(operand) & counted]
        divided = term.name == "/" and term.type.base == "real" and varying == [term.args[0]]
        is_multiple = len(varying) == 1 and (term.name == "*" or divided)
        return self._partial_result_in(varying[0], operation) if is_multiple else None

    def _check_limits(self, found: Accesses) -> None:
        """Refuse any use of `first`, `last` or a position from `first` but to pick lanes. They vary with the driver."""
        limits, ends = {self.first.root, self.last.root}, (polynomial(self.first), polynomial(self.last))
        counting = {loop.index for loop in self.loops if found.inner[loop].first not in ends}

        def without_lanes(expr: Expr) -> Expr:
            if isinstance(expr, Ref) and (expr.root is self.structures or expr.root in self.lane_arrays):
                place = self.lane_arrays[expr.root][0] if expr.root in self.lane_arrays else 0
                last = expr.parts[-1]
                rest = (*last.subscripts[:place], *last.subscripts[place + 1 :])
                expr = Ref((*expr.parts[:-1], Part(last.variable, rest)))
            return map_children(expr, without_lanes)

        present, indices = set(mentioned(self.body)), {loop.index for loop in self.loops}
        for stmt in statements(self.body):
            used = inputs(stmt)
            if isinstance(stmt, Assign):
                used = [*used[len(stmt.target.indices) :], stmt.target]
            around = {loop.index for loop in self.loops if stmt in statements(loop.body)}
            culprits = variables(*map(without_lanes, used)) & (limits | counting) - (indices - around)
            sizes_lanes = isinstance(stmt, Declare) and present.intersection(stmt.variables) <= self.lane_arrays.keys()
            if stmt not in self.loops and not sizes_lanes and culprits:
                name = min(variable.name for variable in culprits & limits or [self.first.root])
                cause = f"this depends on `{name}` other than by picking lanes, so it would depend on the driver."
                raise UnsafeKernelError(cause, stmt.at, REMEDY)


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
