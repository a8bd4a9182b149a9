"""The LLVM function of one variant, which runs a chunk of the loop."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from fortlane.compiler.analysis.speculation import can_trap, is_safe
from fortlane.compiler.ir import (
    Accumulate,
    Apply,
    Assign,
    Block,
    Body,
    Builtin,
    Declare,
    Do,
    Exit,
    Foreign,
    If,
    Label,
    Lanes,
    Masked,
    Pack,
    Packed,
    Ref,
    Repeat,
    Stmt,
    Stop,
    Variable,
    is_builtin,
    ref,
)
from fortlane.compiler.ir.shapes import has_varying_size
from fortlane.compiler.ir.walk import (
    INQUIRIES,
    bodies,
    expressions,
    find_all,
    loads_of,
    mentioned,
    references,
    subexpressions,
    written,
)
from fortlane.compiler.lanes.divergence import native_statements
from fortlane.compiler.lanes.foreign import Limits, is_holdable, library_function
from fortlane.compiler.lanes.masks import any_lane
from fortlane.compiler.lanes.target import CLOCK, LANES
from fortlane.compiler.llvm.blocks import WorkList, call_library
from fortlane.compiler.llvm.expressions import Evaluator
from fortlane.compiler.llvm.foreign_calls import ForeignRoutine, call_foreign
from fortlane.compiler.llvm.homes import START, WITHIN
from fortlane.compiler.llvm.numbers import in_memory
from fortlane.compiler.llvm.stores import Stores
from fortlane.compiler.llvm.values import Value

LONGEST_TWICE = 1500  # operations of a phase that gets one version for full vectors, and one for the last


class Emitter:
    """Emits the statements of a variant. It collects the routines that they call, for the caller to provide."""

    def __init__(self, evaluator: Evaluator, module_name: str, job: list[Value]) -> None:
        self.homes, self.code, self.module_name, self.job = evaluator.homes, evaluator.code, module_name, job
        self.evaluator = evaluator
        self.stores = Stores(self.evaluator)
        self.foreign: dict[Foreign, ForeignRoutine] = {}
        self.maths: set[tuple[str, int]] = set()
        self._labels: dict[Label, str] = {}
        self._work_lists: list[WorkList] = []

    def emit(self) -> None:
        body, outer = self.homes.variant.body, self.homes.storage.outer
        used = (outer.get(variable, variable) for variable in mentioned(body))
        self._prepare([array for array in used if array.dims and not has_varying_size(array)])
        self.homes.address(CLOCK).store(self.code.constant(0, "i64"))
        self.sequence(body)

    def _prepare(self, arrays: Sequence[Variable]) -> None:
        """Work out the shapes of arrays, and give memory to the scratch whose size was not known before."""
        homes = self.homes
        for array in arrays:
            needed = (found.root for bound in array.bounds for found in references(bound) if array.is_scratch)
            arrays_in_bounds = (homes.storage.outer.get(root, root) for root in needed if root.dims)
            self._prepare([other for other in arrays_in_bounds if other not in homes.shapes])
            if array not in homes.shapes or has_varying_size(array):
                self.sequence(self.lowered(tuple(homes.describe(array))))
                if array.is_scratch and (size := homes.bytes_of(array)).constant is None:
                    homes.allocate(array, self.evaluator.integer(size))

    def lowered(self, body: Body) -> Body:
        """Prepare statements that the passes have not seen."""
        return Limits(self.evaluator.target).hoisted(body)

    def sequence(self, body: Body) -> None:
        for is_straight, run in groupby(body, self._is_straight):
            if is_straight:
                self._straight([stmt for stmt in run if isinstance(stmt, Assign)])
            else:
                for stmt in run:
                    self.code.locate(stmt.at)
                    self._statement(stmt)

    def _is_straight(self, stmt: Stmt) -> bool:
        is_sizing = isinstance(stmt, Declare) and any(map(has_varying_size, stmt.variables))
        return isinstance(stmt, Assign | Declare) and not is_sizing

    def _straight(self, run: Sequence[Assign]) -> None:
        evaluator, done = self.evaluator, 0
        while done < len(run):
            stmt, evaluator.ahead = run[done], run[done:]
            self.code.locate(stmt.at)
            if not evaluator.is_in_phase and stmt.target.root in evaluator.places.varying:
                calls = run[done : done + 1 + _are_partners(run[done : done + 2])]
                self.maths.add(call_library(evaluator, calls))
                done += len(calls)
                continue
            self.stores.before_change(stmt.target.root)
            self.stores.assign(stmt)
            evaluator.forget(stmt.target.root)
            done += 1
        self.stores.flush()
        evaluator.ahead = ()
        evaluator.forget()

    def _statement(self, stmt: Stmt) -> None:
        code, evaluator = self.code, self.evaluator
        match stmt:
            case If():
                # With no lane on, the test may read a variable that was never set.
                for is_then in code.either(evaluator.value(stmt.test).frozen()):
                    self.sequence(stmt.then if is_then else stmt.otherwise)
            case Do():
                self._counted(stmt)
            case Repeat():
                with code.repeat():
                    self.sequence(stmt.body)
            case Block():
                end = self._labels[stmt.label] = code.label()
                self.sequence(stmt.body)
                code.start(end)
            case Exit():
                code.jump(self._labels[stmt.label])
            case Declare():
                self._prepare([array for array in stmt.variables if has_varying_size(array)])
            case Lanes():
                self._phase(stmt)
            case Masked():
                self._masked(stmt)
            case Foreign():
                name = f"{self.homes.variant.name}_{len(self.foreign) + 1}"
                routine = self.foreign.setdefault(stmt, ForeignRoutine.of(name, stmt, self.homes.storage))
                call_foreign(evaluator, routine, f"__{self.module_name}_MOD_fl_do_{routine.name}", self.job)
            case Packed():
                self._work_lists.append(WorkList(evaluator, stmt))
                with self._work_lists[-1].restoring():
                    self.sequence(stmt.body)
                self._work_lists.pop()
            case Pack():
                self._work_lists[-1].pack(stmt.worth)
            case _:
                raise AssertionError(f"{type(stmt).__name__} at {stmt.at} should be within a Foreign")

    def _counted(self, loop: Do) -> None:
        code, evaluator = self.code, self.evaluator
        operations, kind = evaluator.operations, in_memory(loop.index.type)
        first, last, step = (operations.converted(evaluator.value(bound), loop.index.type) for bound in loop.bounds)
        index = self.homes.address(loop.index)
        index.store(first)
        if step.known in (1, -1) and loop.index.type.kind >= 4:
            with code.repeat() as end:
                code.jump_unless(index.load(kind) <= last if step.known == 1 else index.load(kind) >= last, end)
                self.sequence(loop.body)
                index.store(index.load(kind).binary("", "add nsw", step))
            return
        with code.count((last.to("i64") - first.to("i64") + step.to("i64")) / step.to("i64")):
            self.sequence(loop.body)
            index.store(index.load(kind) + step)

    def _phase(self, phase: Lanes) -> None:
        code, homes, evaluator, width = self.code, self.homes, self.evaluator, self.evaluator.width
        changed, count = written(phase.body), evaluator.value(ref(LANES))
        scalars = [v for v in mentioned(phase.body) if v in changed and v.is_scratch and not v.dims]
        # Each vector starts with the uniform values that the phase starts with, and with nothing of the last vector.
        fresh = {
            scalar: code.constant(0, in_memory(homes.type_in_memory(scalar)), width)
            if scalar in evaluator.places.varying
            else homes.address(scalar).load(in_memory(scalar.type))
            for scalar in scalars
            if is_holdable(scalar.type) and scalar not in homes.storage.slots
        }

        def vector(start: Value, is_full: bool) -> None:
            homes.address(START).store(start)
            evaluator.prefetched = set()
            for scalar, value in fresh.items():
                homes.address(scalar).store(value)
            evaluator.mask = evaluator.exists = None if is_full else evaluator.value(ref(WITHIN)) < count - start
            self.sequence(phase.body)

        evaluator.is_in_phase = True
        native = native_statements(phase.body)
        self.stores.open_sums([stmt for stmt in native if isinstance(stmt, Accumulate)], changed)
        is_twice = self._minds_the_end(phase.body) and sum(len(subexpressions(s)) for s in native) <= LONGEST_TWICE
        whole = count & -width if is_twice else count
        with code.count(whole, width) as start:
            vector(start, is_twice)
        if is_twice:
            with code.when(whole < count):
                vector(whole, False)
        evaluator.is_in_phase, evaluator.mask, evaluator.exists = False, None, None
        self.stores.close_sums()

    def _minds_the_end(self, body: Body) -> bool:
        """Return whether some access outside all Masked needs a mask in the last vector."""
        for stmt in body:
            is_own = all(found.root.is_scratch or not self.evaluator.places.varies(found) for found in references(stmt))
            if not isinstance(stmt, Masked) and (not is_own or any(map(self._minds_the_end, bodies(stmt)))):
                return True
        return False

    def _masked(self, stmt: Masked) -> None:
        evaluator = self.evaluator
        if evaluator.is_in_phase:
            evaluator.mask = evaluator.value(stmt.flag)
        evaluator.flag = stmt.flag
        if evaluator.is_in_phase and not any(map(self._needs_a_lane, stmt.body)):
            self.sequence(stmt.body)
        else:
            with self.code.when(evaluator.value(any_lane(stmt.flag)), rarely=bool(find_all(stmt.body, Stop))):
                self.sequence(stmt.body)
        evaluator.mask, evaluator.flag = evaluator.exists, None

    def _needs_a_lane(self, stmt: Stmt) -> bool:
        """Return whether a statement may fault, or change what lanes share, if no lane is on."""
        if not isinstance(stmt, Assign):
            return True
        places = self.evaluator.places

        def is_streamed(element: Ref) -> bool:
            place = places.of(element)
            if element.type.base == "character":
                return False  # each lane loads its own, with no mask
            if place.root in places.varying:
                return not place.is_contiguous and self.evaluator.has_choices(place)
            return place.is_contiguous and place.root is not None

        def is_at_hand(element: Ref) -> bool:
            return is_safe(element) and element.root not in self.homes.storage.by_lane  # a gather needs a lane

        parts = subexpressions(stmt)
        asks = any(isinstance(part, Apply) and part.name in INQUIRIES and not is_safe(part) for part in parts)
        if asks or any(can_trap(part) or is_builtin(part, Builtin.FIRST_LANE) for part in parts):
            return True
        is_harmless = (stmt.target.root.is_scratch and is_safe(stmt.target)) or is_streamed(stmt.target)
        return not is_harmless or not all(is_at_hand(load) or is_streamed(load) for load in loads_of(stmt))


def _are_partners(pair: Sequence[Assign]) -> bool:
    """Return whether two statements take the sine and the cosine of one angle."""
    names = sorted(library_function(stmt.value) for stmt in pair)
    return names == ["cos", "sin"] and expressions(pair[0].value) == expressions(pair[1].value)
