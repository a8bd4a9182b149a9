"""Every pass from an inlined loop to the back ends, in order. docs/internals/ shows one loop going through them."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from types import UnionType
from typing import Any, Generic, TypeVar

from fortlane.compiler.ir import Assign, Body, Label
from fortlane.compiler.ir.check import MalformedIR, check_ir
from fortlane.compiler.ir.statements import LaneStmt, ScalarStmt
from fortlane.compiler.ir.walk import escapes, statements
from fortlane.compiler.lanes import passes as lanes
from fortlane.compiler.lanes.passes import Vector
from fortlane.compiler.lanes.target import Target
from fortlane.compiler.lanes.widen import VARIANTS, Variant, widen
from fortlane.compiler.obstacles import being_noted, first_only
from fortlane.compiler.scalarise.outline import passes as scalar
from fortlane.compiler.scalarise.outline.caches import keep_caches
from fortlane.compiler.scalarise.outline.choices import leave_varying_choices
from fortlane.compiler.scalarise.outline.exits import passes as exits
from fortlane.compiler.scalarise.outline.exits.output import log_output, may_log_output
from fortlane.compiler.scalarise.outline.kernel import Kernel, Parallel
from fortlane.errors import BuildError, UnsafeKernelError

T = TypeVar("T")


@dataclass(frozen=True)
class Pass(Generic[T]):
    """One step. An `optional` one only makes the code faster or lets more loops through, so it can be switched off."""

    run: Callable[[T], T]
    optional: bool = False

    @property
    def name(self) -> str:
        return self.run.__name__


SCALAR_PASSES: tuple[Pass[Kernel], ...] = (
    Pass(exits.make_exits),
    Pass(scalar.simplify_loop),
    Pass(scalar.forward_stores, optional=True),
    Pass(scalar.merge_comparisons, optional=True),
    Pass(scalar.join_sums, optional=True),
    Pass(scalar.capture_components),
    Pass(leave_varying_choices),
    Pass(scalar.hoist_bounds),
    Pass(scalar.hoist_preconditions),
    Pass(scalar.check_types),
    Pass(exits.number_exits),
    Pass(scalar.substitute_inductions, optional=True),
    Pass(scalar.replace_work_arrays, optional=True),
    Pass(scalar.find_roles),
    Pass(log_output),
    Pass(scalar.log_appends),
    Pass(scalar.mark_accumulations),
    Pass(scalar.privatise_variables),
    Pass(keep_caches),
    Pass(scalar.multiply_powers),
    Pass(exits.guard_speculation),
)
# These run on the body of each innermost loop of the nest.
LANE_PASSES: tuple[Pass[Vector], ...] = (
    Pass(lanes.choose_strategies),
    Pass(lanes.remove_short_circuits),
    Pass(lanes.lower_arithmetic),
    Pass(lanes.split_live_ranges, optional=True),
    Pass(lanes.spell_out_subscripts, optional=True),
    Pass(lanes.list_lanes),
    Pass(lanes.hoist_foreign),
    Pass(lanes.hoist_library_calls),
    Pass(lanes.form_groups, optional=True),
    Pass(lanes.rewrite_loops),
    Pass(lanes.apply_masks),
    Pass(lanes.cut_phases),
    Pass(lanes.compact_lanes, optional=True),
    Pass(lanes.allocate_storage),
)
_ALL: tuple[Pass[Any], ...] = (*SCALAR_PASSES, *LANE_PASSES)
STAGES = ("inline", *(step.name for step in _ALL))
OPTIONAL = tuple(step.name for step in _ALL if step.optional)


@dataclass(frozen=True)
class Pipeline:
    """Runs the passes but those in `skipped`. `observe` gets the name of each stage, and the code after it."""

    target: Target
    skipped: Collection[str] = ()
    observe: Callable[[str, Body], None] | None = None

    @classmethod
    def controlled(cls, target: Target, controls: str, observe: Callable[[str, Body], None] | None) -> Pipeline:
        """Return the pipeline for the words of FORTLANE_PASSES: `no-PASS`, a number of lanes, or a variant's name."""
        choices: dict[str, dict[str, Any]] = {f"no-{name}": {} for name in OPTIONAL}
        choices |= {str(width): {"width": width} for width in (4, 8, 16)} | {
            name: {"variant": name} for name in VARIANTS
        }
        for word in controls.split():
            if word not in choices:
                raise BuildError(f"FORTLANE_PASSES holds `{word}`.", remedy=f"Use these: {' '.join(choices)}.")
            target = replace(target, **choices[word])
        return cls(target, [word.removeprefix("no-") for word in controls.split()], observe)

    def outline(self, source: Parallel) -> Kernel:
        """Return the kernel that every back end starts from, or raise UnsafeKernelError."""
        start, kernel = Kernel(source, source.loop, tuple(source.required)), None
        if may_log_output(source):
            with suppress(UnsafeKernelError), first_only():
                kernel = self._scalar(replace(start, logs_output=True))
        kernel = kernel if kernel and not kernel.exits else self._scalar(start)
        if (noted := being_noted()) and noted.found:
            raise noted.found[0]  # the kernel has gaps
        return kernel

    def _scalar(self, kernel: Kernel) -> Kernel:
        open_labels = escapes([kernel.loop])
        self._passed("inline", (kernel.loop,), ScalarStmt, open_labels)
        for step in (step for step in SCALAR_PASSES if step.name not in self.skipped):
            kernel = step.run(kernel)
            self._passed(step.name, (kernel.loop,), ScalarStmt, open_labels)
            _check_updates(step.name, kernel)
        return kernel

    def widen(self, kernel: Kernel) -> list[Variant]:
        """Return the kernel's forms for SIMD lanes."""
        with first_only():  # an inner loop that is refused stays scalar
            return widen(kernel, self.target, self._vectorise)

    def _vectorise(self, vector: Vector) -> Vector:
        for step in (step for step in LANE_PASSES if step.name not in self.skipped):
            vector = step.run(vector)
            self._passed(step.name, vector.body, LaneStmt)
        return vector

    def _passed(self, stage: str, body: Body, level: UnionType, open_labels: Collection[Label] = ()) -> None:
        if self.observe:
            self.observe(stage, body)
        try:
            check_ir(body, level, open_labels)
        except MalformedIR as error:
            error.add_note(f"The pass `{stage}` made it. This is a bug in fortlane.")
            raise


def _check_updates(stage: str, kernel: Kernel) -> None:
    """Raise MalformedIR at a plain store to a shared sum, which would be a race."""
    for stmt in statements(kernel.loop.body) if kernel.scatters else ():
        if type(stmt) is Assign and stmt.target.path in kernel.scatters:
            raise MalformedIR(f"The pass `{stage}` has made a plain Assign of the Accumulate at {stmt.at}.")
