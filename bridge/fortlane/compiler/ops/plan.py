"""Turn the ops of a manifest into their generated modules, and into the patches that call those."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fortlane.abi.description import OpLoop
from fortlane.compiler.analysis.effects import written_dummies
from fortlane.compiler.fortran_text.call_sites import LoopLaunch, Site, add_sharers
from fortlane.compiler.fortran_text.kernels import KernelModule, Traits
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.fortran_text.saved_locals import SavedLocals
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.read.source import Source
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.gfortran_rules.hidden_constants import (
    foldable_powers,
    may_fold_library_calls,
    subtracts_from_zero,
)
from fortlane.compiler.ir import Procedure, ProcedureAttr, Variable
from fortlane.compiler.ir.walk import expressions_in
from fortlane.compiler.llvm.kernels import emit_lanes
from fortlane.compiler.ops.aliases import check_static_overlap
from fortlane.compiler.ops.container_ops import ContainerLoop, Layout, container_loop
from fortlane.compiler.ops.flags import (
    check_flags,
    check_line_lengths,
    check_matmul_flags,
    check_overflows,
    check_own_flags,
)
from fortlane.compiler.ops.loop_op import RoutineLoop, routine_loops
from fortlane.compiler.ops.original_patches import Originals
from fortlane.compiler.ops.privatised import check_privatised
from fortlane.compiler.ops.promises import check_promises
from fortlane.compiler.ops.report import describe
from fortlane.compiler.pipeline import Pipeline
from fortlane.compiler.scalarise.inline.inliner import Inliner
from fortlane.compiler.scalarise.outline.kernel import Parallel
from fortlane.errors import ManifestError, UnsupportedError, cannot_analyse
from fortlane.progress import stage


@dataclass
class Op:
    """One planned op: its generated modules, and what its shim and its build need to know."""

    entry: Entry
    procedure: Procedure
    layout: Layout | None = None
    bound: tuple[Variable, ...] = ()  # the kernel's dummies that a container supplies
    files: dict[str, str] = field(default_factory=dict)  # the generated modules, by file name
    lanes: dict[str, str] = field(default_factory=dict)  # their LLVM IR, by file name
    maths: set[tuple[str, int]] = field(default_factory=set)  # the name and kind of each routine that this calls
    loops: list[tuple[KernelModule, Traits]] = field(default_factory=list)
    described: list[OpLoop] = field(default_factory=list)  # those that no earlier op has
    sources: set[Source] = field(default_factory=set)  # the files that hold its original
    # The sources whose complex products, `matmul`, library calls or zeros could have other bits under the usual flags.
    needs_strict_flags: set[Source] = field(default_factory=set)
    regroups: bool = False  # whether its original needs the front end's optimiser, for a `matmul` or a sum
    site: Callable[[str, str, Mapping[Variable, str]], Site] = field(init=False)

    @property
    def written(self) -> frozenset[Variable]:
        return written_dummies(self.procedure)

    @property
    def has_complex(self) -> bool:
        return any(expr.type.base == "complex" for module, _ in self.loops for expr in expressions_in(module.scalar))

    def report(self) -> str:
        return describe(self.entry, self.loops)


def plan_ops(
    entries: Sequence[Entry], program: Program, layouts: Mapping[str, Layout], copies: Copies, pipeline: Pipeline
) -> list[Op]:
    """Plan every op among these entries. Raise UnsafeKernelError for the first that cannot be proved safe."""
    planner = _Planner(entries, program, layouts, copies, pipeline)
    ops = []
    for entry in entries:
        try:
            ops += [planner.plan(entry)] if entry.is_op else []
        except UnsupportedError as error:
            what = f"{error.cause}, which `{entry.driver}` needs"
            raise cannot_analyse(what, error.at or entry.at, "List the routine as a ROUTINE.") from None
    return ops


@dataclass
class _Planner:
    entries: Sequence[Entry]
    program: Program
    layouts: Mapping[str, Layout]
    copies: Copies
    pipeline: Pipeline
    has_read_lines: bool = False
    launched: int = 0  # loops so far

    def __post_init__(self) -> None:
        self.originals, self.vec_len = Originals(self.program, self.copies), self.pipeline.target.vec_len
        self.saved_locals = SavedLocals(self.program, self.copies)
        self.taken: dict[object, Op] = {}

    def _kernel_of(self, entry: Entry) -> Procedure:
        found = self.program.kernel_of(entry)
        if not isinstance(found, Procedure):
            choices = ", ".join(f"`{specific.name}`" for specific in found.specifics)
            remedy = f"Name one of its procedures: {choices}."
            raise ManifestError(f"`{entry.kernel}` is a generic name.", entry.at, remedy)
        return found

    def plan(self, entry: Entry) -> Op:
        stage(f"analysing {entry.driver}, the op at {entry.at}")
        check_flags(entry, self.program.dialect, self.program.compiler)
        if not self.has_read_lines:
            check_line_lengths(self.program.sources)
            self.has_read_lines = True
        op, inliners = Op(entry, self._kernel_of(entry)), list[Inliner]()
        loops = routine_loops(entry, op.procedure, self.program) if entry.kind == "LOOP_OP" else []
        for loop in loops:
            inliners += self._routine_loop(op, loop)
        if not loops:
            inliners.append(Inliner(self.program, entry))
            self._container_loop(op, container_loop(inliners[0], op.procedure, self.layouts), inliners[0])
        if inliners:
            met = (procedure for inliner in inliners for procedure in inliner.reached)
            check_promises(entry, op.procedure, [loop.loop for loop in loops], self.program, met)
            _check_switches(entry, inliners)
        return op

    def _launch(self, op: Op, source: Parallel, inliner: Inliner, is_own: Callable[[Variable], bool]) -> LoopLaunch:
        """Run one loop through the passes, add its module to the op, and return what its call site needs."""
        kernel = self.pipeline.outline(source)
        defined = (found for found in (op.procedure, *inliner.reached) if found.body)
        units = [self.program.unit_of(found) for found in defined if not found.has(ProcedureAttr.STATEMENT_FUNCTION)]
        sources = {unit.source for unit in units}
        check_own_flags(op.entry, units, kernel.loop.body, self.program)
        check_overflows(kernel.loop.body)
        check_static_overlap(kernel, self.program)
        check_privatised([*inliner.reached, *([op.procedure] if op.entry.kind != "LOOP_OP" else [])], self.program)
        name = f"{op.entry.driver[:32]}_{self.entries.index(op.entry) + 1}_{len(op.loops) + 1}"
        module = KernelModule(f"fl_op_{name}", kernel, self.pipeline.widen(kernel), self.program, self.pipeline.target)
        traits = module.traits(self.vec_len, op.layout is not None)
        saved = {*inliner.saved.shared, *(local.flag for local in inliner.saved.shared.values())}
        own = [root for root in module.views.roots if root not in saved and is_own(root)]
        launch = LoopLaunch(name, module.views, own, inliner.streams.used, traits.fewest, self.launched)
        self.launched += 1
        exits = [str(site.at) for site in kernel.exits]
        op.described.append(OpLoop(str(source.loop.at), [variant.name for variant in module.lanes], exits))
        foreign = [root for root in module.views.roots if root not in saved and root not in own]
        sharers = add_sharers(name, module.views, foreign, self.program, self.copies)
        sharers += self.saved_locals.sharers(name, module.views, inliner.saved.shared)
        title = f"{op.entry.kind}({op.entry.driver}, {op.entry.kernel}): the loop at {source.loop.at}."
        code = emit_lanes(module.name, module.emitted, module.views, self.pipeline.target)
        op.files[f"{module.stem}.f90"] = module.text(title, launch.launcher, sharers, traits, code)
        op.lanes |= {f"{module.stem}.ll": str(code.module)} if module.lanes else {}
        op.maths |= code.maths
        op.loops.append((module, traits))
        for held in sources if inliner.out.products else ():
            check_matmul_flags(op.entry, held.dialect)
        self.originals.adapt(inliner, op.procedure, foldable_powers(source.loop.body))
        is_regrouped = inliner.out.products or (inliner.out.regroups and not inliner.out.short_circuits)
        op.regroups |= bool(is_regrouped)
        op.sources |= sources
        may_fold = may_fold_library_calls(kernel.loop.body) or subtracts_from_zero(source.loop.body)
        if op.has_complex or is_regrouped or may_fold:
            op.needs_strict_flags |= sources
        return launch

    def _routine_loop(self, op: Op, loop: RoutineLoop) -> list[Inliner]:
        entry = op.entry
        loop_ops = (other for other in self.entries if other.kind == "LOOP_OP")
        siblings = [other for other in loop_ops if self._kernel_of(other) is op.procedure]
        if earlier := self.taken.get(loop.statement):
            renamed = replace(earlier.entry, driver=entry.driver, kernel=entry.kernel, lines=entry.lines, at=entry.at)
            if renamed != entry:
                cause = f"the loop at {loop.statement.at} is also in `{earlier.entry.driver}`, with other options."
                raise ManifestError(cause, entry.at, "Give both entries the same `over` and promises, or remove one.")
            op.loops += [pair for pair in earlier.loops if pair[0].kernel.loop.at == loop.statement.at]
            return []
        self.taken[loop.statement] = op
        inliner = Inliner(self.program, loop.entry)
        launch = self._launch(op, loop.parallel(inliner), inliner, loop.is_visible)
        named = ((other, routine_loops(other, op.procedure, self.program)) for other in siblings)
        owners = [other for other, loops in named if any(found.statement is loop.statement for found in loops)]
        # Other callers of the routine get the loops of its first entry.
        is_default = siblings[0] in owners
        tests = [other for other in siblings if (other in owners) != is_default]
        numbers = [f"fl_entry() {'/=' if is_default else '=='} {self.entries.index(test) + 1}" for test in tests]
        loop.patch(launch, (" .and. " if is_default else " .or. ").join(numbers) or ".true.", self.copies)
        return [inliner]

    def _container_loop(self, op: Op, loop: ContainerLoop, inliner: Inliner) -> None:
        op.layout, op.bound = loop.layout, loop.bound
        launch = self._launch(op, loop.parallel, inliner, lambda variable: variable.storage == "dummy")

        def site(blocks: str, count: str, actuals: Mapping[Variable, str]) -> Site:
            texts = {loop.structures: blocks, loop.count: count}
            texts |= {loop.actuals[dummy]: text for dummy, text in actuals.items()}
            bounds = ("1", f"({count} + {self.vec_len - 1})/{self.vec_len}", "1")
            return launch.site(bounds, loop.wanted, texts.__getitem__, lambda _: False, 1)

        op.site = site


def _check_switches(entry: Entry, inliners: list[Inliner]) -> None:
    for name, _ in entry.when:
        if not any(name in inliner.switches.met for inliner in inliners):
            cause = f"when=({name}=...) names nothing that an `if` in the loop of `{entry.driver}` tests."
            raise ManifestError(cause, entry.at, "Check its spelling, or remove it.")
