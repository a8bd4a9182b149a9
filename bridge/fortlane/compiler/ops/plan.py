"""From the entries of a manifest to their generated modules and the patches that call them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fortlane.compiler.fortran_text.call_sites import Launch, Site, add_sharers
from fortlane.compiler.fortran_text.kernels import KernelModule, Traits
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.read.source import Source
from fortlane.compiler.frontend.resolve.effects import written_dummies
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.gfortran_rules.hidden_constants import (
    foldable_powers,
    may_fold_library_calls,
    subtracts_from_zero,
)
from fortlane.compiler.ir import Procedure, ProcedureAttr, Variable
from fortlane.compiler.ir.walk import statements, subexpressions
from fortlane.compiler.ops.aliases import check_static_overlap
from fortlane.compiler.ops.container_ops import ContainerLoop, Layout, container_loop
from fortlane.compiler.ops.flags import check_flags, check_line_lengths, check_matmul_flags, check_overflows
from fortlane.compiler.ops.loop_op import RoutineLoop, routine_loops
from fortlane.compiler.ops.original_patches import Originals
from fortlane.compiler.ops.privatised import check_privatised
from fortlane.compiler.ops.report import describe
from fortlane.compiler.pipeline import Pipeline
from fortlane.compiler.scalarise.inline.inliner import Inliner
from fortlane.compiler.scalarise.outline.kernel import Parallel
from fortlane.errors import ManifestError, UnsafeKernelError, UnsupportedError, did_you_mean


@dataclass
class Op:
    """`bound` holds the kernel's dummies that a container supplies. `files` holds the generated modules.

    `sources` hold its original. Under the usual flags, the complex products, `matmul`, library calls or zeros of those
    in `needs_strict_flags` could have other bits.
    """

    entry: Entry
    procedure: Procedure
    layout: Layout | None = None
    bound: tuple[Variable, ...] = ()
    files: dict[str, str] = field(default_factory=dict)
    loops: list[tuple[KernelModule, Traits]] = field(default_factory=list)
    sources: set[Source] = field(default_factory=set)
    needs_strict_flags: set[Source] = field(default_factory=set)
    site: Callable[[str, str, Mapping[Variable, str]], Site] = field(init=False)

    @property
    def written(self) -> frozenset[Variable]:
        return written_dummies(self.procedure)

    @property
    def has_complex(self) -> bool:
        bodies = (statements(module.scalar) for module, _ in self.loops)
        return any(expr.type.base == "complex" for body in bodies for stmt in body for expr in subexpressions(stmt))

    def report(self) -> str:
        return describe(self.entry, self.loops)


def plan_ops(
    entries: Sequence[Entry],
    program: Program,
    layouts: Mapping[str, Layout],
    copies: Copies,
    pipeline: Pipeline,
) -> list[Op]:
    """Raises UnsafeKernelError for the first op that cannot be proved safe."""
    planner = _Planner(entries, program, layouts, copies, pipeline)
    ops = []
    for entry in entries:
        try:
            ops += [planner.plan(entry)] if entry.kind.endswith("_OP") else []
        except UnsupportedError as error:
            cause = f"fortlane cannot analyse {error.cause}, which `{entry.driver}` needs."
            raise UnsafeKernelError(cause, error.at or entry.at, "List the routine as a ROUTINE.") from None
    return ops


@dataclass
class _Planner:
    entries: Sequence[Entry]
    program: Program
    layouts: Mapping[str, Layout]
    copies: Copies
    pipeline: Pipeline
    has_read_lines: bool = False

    def __post_init__(self) -> None:
        self.originals, self.vec_len = Originals(self.program, self.copies), self.pipeline.target.vec_len
        self.taken: dict[object, Op] = {}

    def _kernel_of(self, entry: Entry) -> Procedure:
        found = self.program.find(entry.kernel, entry.at)
        if not isinstance(found, Procedure):
            choices = ", ".join(f"`{specific.name}`" for specific in found.specifics)
            raise ManifestError(
                f"`{entry.kernel}` is a generic name.", entry.at, f"Name one of its procedures: {choices}."
            )
        return found

    def plan(self, entry: Entry) -> Op:
        check_flags(entry, self.program.dialect, self.program.compiler)
        if not self.has_read_lines:
            check_line_lengths(self.program.sources, self.program.dialect)
            self.has_read_lines = True
        op, inliners = Op(entry, self._kernel_of(entry)), list[Inliner]()
        if entry.kind == "LOOP_OP":
            for loop in routine_loops(entry, op.procedure, self.program):
                inliners += self._routine_loop(op, loop)
        else:
            inliners.append(Inliner(self.program, entry))
            self._container_loop(op, container_loop(inliners[0], op.procedure, self.layouts), inliners[0])
        if inliners:
            _check_promises(op, inliners)
        return op

    def _launch(self, op: Op, source: Parallel, inliner: Inliner, is_own: Callable[[Variable], bool]) -> Launch:
        kernel = self.pipeline.outline(source)
        check_overflows(kernel.loop.body)
        check_static_overlap(kernel, inliner.statics)
        check_privatised([*inliner.reached, *([op.procedure] if op.entry.kind != "LOOP_OP" else [])], self.program)
        name = f"{op.entry.driver[:32]}_{self.entries.index(op.entry) + 1}_{len(op.loops) + 1}"
        widened = self.pipeline.widen(kernel)
        module = KernelModule(f"fl_op_{name}", kernel, widened, self.program, not self.pipeline.target.maths.fast)
        traits = module.traits(self.vec_len, op.layout is not None)
        own = list(filter(is_own, module.views.roots))
        launch = Launch(name, module.views, own, inliner.streams.used, traits.fewest)
        foreign = [root for root in module.views.roots if not is_own(root)]
        sharers = add_sharers(name, module.views, foreign, inliner.statics, self.copies)
        title = f"{op.entry.kind}({op.entry.driver}, {op.entry.kernel}): the loop at {source.loop.at}."
        op.files[module.file] = module.text(title, launch.launcher, sharers, traits)
        op.loops.append((module, traits))
        if inliner.out.products:
            check_matmul_flags(op.entry, self.program.dialect)
        self.originals.adapt(inliner, op.procedure, foldable_powers(source.loop.body))
        is_regrouped = inliner.out.products or (inliner.out.regroups and not self.program.dialect.short_circuits)
        defined = (
            procedure
            for procedure in (op.procedure, *inliner.reached)
            if procedure.body and not procedure.has(ProcedureAttr.STATEMENT_FUNCTION)
        )
        sources = {self.program.unit_of(procedure).source for procedure in defined}
        op.sources |= sources
        may_fold = may_fold_library_calls(kernel.loop.body) or subtracts_from_zero(source.loop.body)
        if op.has_complex or is_regrouped or may_fold:
            op.needs_strict_flags |= sources
        return launch

    def _routine_loop(self, op: Op, loop: RoutineLoop) -> list[Inliner]:
        entry = op.entry
        rivals = [entry for entry in self.entries if entry.kind == "LOOP_OP" and self._kernel_of(entry) is op.procedure]
        if earlier := self.taken.get(loop.statement):
            if replace(earlier.entry, driver="", at=entry.at, kernel="", lines=()) != replace(
                entry, driver="", kernel="", lines=()
            ):
                cause = f"the loop at {loop.statement.at} is also in `{earlier.entry.driver}`, with other options."
                raise ManifestError(cause, entry.at, "Give both entries the same `over` and promises, or remove one.")
            op.loops += [each for each in earlier.loops if each[0].kernel.loop.at == loop.statement.at]
            return []
        self.taken[loop.statement] = op
        inliner = Inliner(self.program, entry)
        launch = self._launch(op, loop.parallel(inliner), inliner, loop.is_visible)
        mine = [
            entry
            for entry in rivals
            if any(other.statement is loop.statement for other in routine_loops(entry, op.procedure, self.program))
        ]
        # Other callers of the routine get the loops of its first entry.
        tests = [entry for entry in rivals if (entry in mine) != (rivals[0] in mine)]
        numbers = [f"fl_entry() {'/=' if rivals[0] in mine else '=='} {self.entries.index(test) + 1}" for test in tests]
        loop.patch(launch, (" .and. " if rivals[0] in mine else " .or. ").join(numbers) or ".true.", self.copies)
        return [inliner]

    def _container_loop(self, op: Op, loop: ContainerLoop, inliner: Inliner) -> None:
        op.layout, op.bound = loop.layout, loop.bound
        launch = self._launch(op, loop.parallel, inliner, lambda variable: variable.storage == "dummy")

        def site(blocks: str, count: str, actuals: Mapping[Variable, str]) -> Site:
            texts = {loop.structures: blocks, loop.count: count} | {
                loop.actuals[d]: text for d, text in actuals.items()
            }
            bounds = ("1", f"({count} + {self.vec_len - 1})/{self.vec_len}", "1")
            return launch.site(bounds, loop.wanted, texts.__getitem__, lambda _: False)

        op.site = site


def _check_promises(op: Op, inliners: list[Inliner]) -> None:
    """A promise about a name that the op never meets is most likely a slip."""
    entry = op.entry
    variables = {name for inliner in inliners for name in inliner.names_met}
    variables |= {
        name for module, _ in op.loops for path in module.kernel.roles.of for v in path for name in v.name.split("%")
    }
    procedures = {procedure.name for inliner in inliners for procedure in inliner.reached}
    for option, known in (
        ("private", variables),
        ("independent", variables),
        ("pure", procedures),
        ("random", procedures),
    ):
        for name in getattr(entry, option):
            if name not in known:
                cause = f"{option}=({name}) names nothing that the loop of `{entry.driver}` uses."
                raise ManifestError(cause, entry.at, did_you_mean(name, known) or "Remove it.")
    for name, _ in entry.when:
        if not any(name in inliner.switches.met for inliner in inliners):
            cause = f"when=({name}=...) names nothing that an `if` in the loop of `{entry.driver}` tests."
            raise ManifestError(cause, entry.at, "Check its spelling, or remove it.")
