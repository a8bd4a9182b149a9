"""The lane passes that pipeline.py lists. They turn one iteration into the code for one block of iterations."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from fortlane.compiler.analysis.liveness import without_dead_code
from fortlane.compiler.gfortran_rules.arithmetic import with_constants_named, with_powers_lowered
from fortlane.compiler.gfortran_rules.complex_arithmetic import with_complex_parts
from fortlane.compiler.ir import Body, Expr, Path, Variable, ref
from fortlane.compiler.ir.fold import plus
from fortlane.compiler.ir.walk import declared, passed_by_address, statements
from fortlane.compiler.lanes.compaction import Compaction
from fortlane.compiler.lanes.conditions import without_short_circuits
from fortlane.compiler.lanes.divergence import Divergence, with_loops_rotated, with_uniform_counters
from fortlane.compiler.lanes.foreign import Limits
from fortlane.compiler.lanes.groups import with_groups
from fortlane.compiler.lanes.library_calls import with_library_calls_apart
from fortlane.compiler.lanes.live_ranges import split_webs
from fortlane.compiler.lanes.masks import Masking
from fortlane.compiler.lanes.phases import Phases
from fortlane.compiler.lanes.storage import Storage
from fortlane.compiler.lanes.subscripts import with_subscripts_spelt_out
from fortlane.compiler.lanes.target import CLOCK, LANE, StaysScalar, Target
from fortlane.compiler.lanes.visiting_order import with_listed_lanes
from fortlane.compiler.scalarise.outline.kernel import Kernel
from fortlane.compiler.scalarise.outline.strategies import with_foreign_strategies

MAX_WIDENED = 30_000  # statements; a longer kernel would take minutes to compile


@dataclass(frozen=True)
class Vector:
    """The code of one block of iterations, and what its passes need to know of the loop around it."""

    body: Body
    kernel: Kernel
    target: Target
    storage: Storage
    unordered: Collection[Path] = ()  # the shared variables that lanes may write in any order
    done: Expr | None = None  # the iterations before this block, if the driver may list them
    is_grouped: bool = False
    varying: set[Variable] = field(default_factory=set)

    def with_body(self, body: Body) -> Vector:
        return replace(self, body=body)

    def own_variables(self) -> set[Variable]:
        """Return the iteration's variables that no procedure reaches by address."""
        return declared(self.body) - {path[0] for path in passed_by_address(self.body)}


def choose_strategies(vector: Vector) -> Vector:
    """Leave an accumulation to Fortran in the calls that log it or make it atomic."""
    return vector.with_body(with_foreign_strategies(vector.body, vector.kernel, plus(ref(CLOCK), ref(LANE))))


def remove_short_circuits(vector: Vector) -> Vector:
    """Turn an operand that relies on being skipped into a branch, since SIMD code evaluates both sides."""
    return vector.with_body(without_short_circuits(vector.body))


def lower_arithmetic(vector: Vector) -> Vector:
    """Turn complex arithmetic into real arithmetic on the two parts, and small powers into products."""
    body = with_complex_parts(with_constants_named(vector.body), vector.own_variables(), vector.target.fast)
    return vector.with_body(without_dead_code(with_powers_lowered(body, vector.target.fast)))


def split_live_ranges(vector: Vector) -> Vector:
    """Give each live range of a scalar a variable of its own, which can then be uniform or not."""
    return vector.with_body(split_webs(vector.body, {own for own in vector.own_variables() if not own.dims}))


def spell_out_subscripts(vector: Vector) -> Vector:
    """Put the definitions of integer temporaries into subscripts, where that shows elements to be adjacent."""
    return vector.with_body(with_subscripts_spelt_out(vector.body))


def list_lanes(vector: Vector) -> Vector:
    """Let the lanes take their iterations from the driver's sorted list, if it may make one."""
    if vector.done is None:
        return vector
    return vector.with_body(with_listed_lanes(vector.body, vector.done, vector.target.vec_len))


def hoist_foreign(vector: Vector) -> Vector:
    """Give what LLVM code cannot hold to statements of its own, which Fortran runs."""
    return vector.with_body(Limits(vector.target).hoisted(vector.body))


def hoist_library_calls(vector: Vector) -> Vector:
    """Give each call of the maths library a statement of its own, and make none twice."""
    return vector.with_body(with_library_calls_apart(vector.body))


def form_groups(vector: Vector) -> Vector:
    """Run a walk of cells or lists once for all the lanes that would make the same one."""
    return vector.with_body(with_groups(vector.body)) if vector.is_grouped else vector


def rewrite_loops(vector: Vector) -> Vector:
    """Turn each loop whose bounds differ between lanes into one that lanes leave by a jump."""
    return vector.with_body(with_loops_rotated(with_uniform_counters(vector.body)))


def apply_masks(vector: Vector) -> Vector:
    """Turn divergent branches and jumps into flags."""
    facts = Divergence(vector.body)
    body = without_dead_code(Masking(facts).sequence(vector.body, None))
    if len(statements(body)) > MAX_WIDENED:
        raise StaysScalar(f"with its masks, it has over {MAX_WIDENED} statements")
    return replace(vector, body=body, varying=facts.varying)


def cut_phases(vector: Vector) -> Vector:
    """Place the loops over the vectors of the block."""
    return vector.with_body(Phases(vector.body, vector.varying).of(vector.body))


def compact_lanes(vector: Vector) -> Vector:
    """Around costly masked code, move the lanes that are on to the front, and back afterwards."""
    return vector.with_body(Compaction(vector.body, vector.varying, vector.unordered).of(vector.body))


def allocate_storage(vector: Vector) -> Vector:
    """Give an array to each value that crosses from one phase to another."""
    vector.storage.allocate(vector.body, vector.varying)
    return vector
