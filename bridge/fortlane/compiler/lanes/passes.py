"""The lane passes that pipeline.py lists. They turn one iteration into the code for one vector of iterations."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from fortlane.compiler.analysis.accumulation import are_distinct
from fortlane.compiler.analysis.cost import cost
from fortlane.compiler.analysis.liveness import without_dead_code
from fortlane.compiler.gfortran_rules.complex_arithmetic import with_complex_parts
from fortlane.compiler.ir import Assign, Body, Do, If, Path, Stmt, Variable
from fortlane.compiler.ir.shapes import sizeof
from fortlane.compiler.ir.walk import (
    declared,
    inputs,
    loads,
    mentioned,
    passed_by_address,
    reads,
    statements,
    transform,
)
from fortlane.compiler.lanes.common_subexpressions import with_values_reused
from fortlane.compiler.lanes.compaction import Compaction
from fortlane.compiler.lanes.conditions import with_integer_flags, without_short_circuits
from fortlane.compiler.lanes.divergence import Divergence
from fortlane.compiler.lanes.fusion import fuse
from fortlane.compiler.lanes.gathers import Tables
from fortlane.compiler.lanes.if_conversion import with_selects
from fortlane.compiler.lanes.live_ranges import split_webs
from fortlane.compiler.lanes.masks import Masking
from fortlane.compiler.lanes.operations import LANE, Target
from fortlane.compiler.lanes.searches import with_blocked_searches
from fortlane.compiler.lanes.statements import Mask, Memory, StatementWidener
from fortlane.compiler.lanes.storage import allocate_lanes
from fortlane.compiler.lanes.strip_mining import Strips
from fortlane.compiler.lanes.visiting_order import IS_ORDERED, with_listed_lanes
from fortlane.compiler.scalarise.outline.kernel import Kernel
from fortlane.compiler.scalarise.outline.strategies import with_strategies
from fortlane.errors import Location

MAX_WIDENED = 15_000  # statements; masks that swell a kernel past this also take minutes to compile
MAX_STACK = 2**20  # bytes of all the lanes' private arrays


class StaysScalar(Exception):
    """Why a loop cannot be widened."""


@dataclass(frozen=True)
class Vector:
    """The code of one vector of iterations, and what its passes need to know of the loop around it."""

    body: Body
    kernel: Kernel
    target: Target
    strips: Strips
    tables: Tables
    memory: Memory
    accumulated: Collection[Path]
    notes: dict[Location, set[str]]  # for each source line, why it runs per lane
    varying: set[Variable] = field(default_factory=set)  # the variables whose values differ between lanes
    cost: int = 0  # of one lane, apart from its accumulations

    def with_body(self, body: Body) -> Vector:
        return replace(self, body=body)

    def divergence(self) -> Divergence:
        return Divergence(self.body, LANE, declared(self.body))

    def own_variables(self) -> set[Variable]:
        """Return the iteration's variables that no procedure reaches by address."""
        return declared(self.body) - {path[0] for path in passed_by_address(self.body)}


def choose_strategies(vector: Vector) -> Vector:
    """Replace each accumulation by a branch on the strategy of the call."""
    return vector.with_body(with_strategies(vector.body, vector.kernel))


def block_searches(vector: Vector) -> Vector:
    """Let a linear search test several entries of its table at a time."""
    return vector.with_body(with_blocked_searches(vector.body, LANE))


def remove_short_circuits(vector: Vector) -> Vector:
    """Turn an operand that relies on being skipped into a branch, since SIMD code evaluates both sides."""
    return vector.with_body(without_short_circuits(vector.body, vector.accumulated))


def split_complex(vector: Vector) -> Vector:
    """Turn complex arithmetic into real arithmetic on the two parts."""
    return vector.with_body(with_complex_parts(vector.body, vector.own_variables(), vector.target.maths.fast))


def make_flags(vector: Vector) -> Vector:
    """Turn logical variables into integers."""
    return vector.with_body(without_dead_code(with_integer_flags(vector.body)))


def reuse_values(vector: Vector) -> Vector:
    """Compute a costly value once, however many lane loops need it."""
    return vector.with_body(with_values_reused(vector.body))


def split_live_ranges(vector: Vector) -> Vector:
    """Give each live range of a scalar a variable of its own, which can then be uniform or not."""
    return vector.with_body(split_webs(vector.body, {own for own in vector.own_variables() if not own.dims}))


def convert_short_branches(vector: Vector) -> Vector:
    """Turn a short branch into merges."""
    return vector.with_body(without_dead_code(with_selects(vector.body, vector.divergence())))


def find_divergence(vector: Vector) -> Vector:
    """Rewrite each loop whose index differs between lanes, so that only ordinary assignments set it."""
    while True:
        facts = vector.divergence()
        in_simd = set(statements(vector.body)) - set(statements(facts.per_lane))
        if not any(isinstance(stmt, Do) and stmt.index in facts.varying for stmt in in_simd):
            break
        vector = vector.with_body(facts.with_explicit_counters(vector.body))
    sizes = [sizeof(array) for array in mentioned(vector.body) if array in facts.varying and array.dims]
    if None in sizes or sum(filter(None, sizes)) * vector.strips.width > MAX_STACK:
        raise StaysScalar("its local arrays are too large to copy for each lane, or have no constant size")
    return vector


def apply_masks(vector: Vector) -> Vector:
    """Turn divergent branches into masks, and each statement into uniform, SIMD and per-lane pieces."""
    kernel, facts = vector.kernel, vector.divergence()
    _check_updates_are_whole(vector.body, vector.accumulated)
    changed = {stmt.target.root for stmt in statements(vector.body) if isinstance(stmt, Assign)}
    memory = replace(vector.memory, changed=changed)
    code = StatementWidener(facts, kernel.captures, memory, vector.notes, vector.tables, vector.target.maths)
    Masking(code).sequence(vector.body, Mask())
    if len(statements(code.pieces)) > max(MAX_WIDENED, 4 * len(statements([kernel.loop]))):
        raise StaysScalar("it has so many branches that their masks would cost more than the work")
    return replace(vector, body=without_dead_code(tuple(code.pieces)), varying=facts.varying)


def _check_updates_are_whole(body: Body, accumulated: Collection[Path]) -> None:
    """If a rewrite parted the read of an accumulated target from its store, all lanes would read the old value."""
    updates = {stmt for stmt in statements(body) if isinstance(stmt, Assign) and stmt.target.path in accumulated}
    targets = {stmt.target for stmt in updates}
    others = (expr for stmt in statements(body) if stmt not in updates for expr in inputs(stmt))
    for read in (read for expr in others for read in loads(expr) if read.path in accumulated):
        if any(target.path == read.path and not are_distinct(target, read) for target in targets):
            raise StaysScalar(f"lanes would not see one another's updates of `{read.root.name}`")


def list_lanes(vector: Vector) -> Vector:
    """Let the lanes take their iterations from the driver's sorted list, if it may make one."""
    if not vector.strips.orders:
        return vector
    return vector.with_body(with_listed_lanes(vector.body, vector.strips.done, vector.target.vec_len, vector.varying))


def fuse_loops(vector: Vector) -> Vector:
    """Join the pieces into as few loops over the lanes as their dependences allow, and estimate the cost."""
    fused, choices = fuse(vector.body, vector.target.isolated), {s.how for s in vector.kernel.scatters.values()}

    def counted(stmt: Stmt) -> Body:
        if isinstance(stmt, If) and stmt.test == IS_ORDERED:
            return stmt.otherwise
        return () if isinstance(stmt, If) and reads(stmt) & choices else (stmt,)

    return replace(vector, body=fused, cost=cost(transform(fused, counted)))


def compact_lanes(vector: Vector) -> Vector:
    """Around costly masked code, move the lanes that are on to the front, and back afterwards."""
    unordered = {*vector.memory.owned, *vector.kernel.scatters}
    return vector.with_body(Compaction(vector.varying, unordered, vector.strips.width).of(vector.body))


def allocate_storage(vector: Vector) -> Vector:
    """Make an array of each value that outlives one loop over the lanes."""
    return vector.with_body(allocate_lanes(vector.body, vector.varying, vector.strips.width))
