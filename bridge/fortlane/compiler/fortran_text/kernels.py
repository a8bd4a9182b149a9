"""The module of one parallel loop: its scalar routine, the calls of its lanes, and the tasks around them."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from fortlane.abi.layouts import MAX_EXITS
from fortlane.compiler.analysis.cost import chunk_length, cost, deferral_cost, work
from fortlane.compiler.analysis.dependence import FIRST
from fortlane.compiler.analysis.speculation import is_invariant
from fortlane.compiler.fortran_text.declarations import Declarations
from fortlane.compiler.fortran_text.descriptors import usage
from fortlane.compiler.fortran_text.members import Members
from fortlane.compiler.fortran_text.names import Namer
from fortlane.compiler.fortran_text.routines import KernelRoutine, all_expressions, record_fields
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import FALSE, OFFSET, Assign, Attr, Const, Do, Expr, Invoke, Ref, Stmt, Variable, ref, scratch
from fortlane.compiler.ir.fold import ZERO, all_of, apply, chain, convert, integer, negation, trips
from fortlane.compiler.ir.shapes import has_open_length
from fortlane.compiler.ir.walk import needed_by, replacing, rewrite, statements, subexpressions, written
from fortlane.compiler.lanes.choice import by_preference, can_race, saving_of
from fortlane.compiler.lanes.target import Target
from fortlane.compiler.lanes.widen import Variant
from fortlane.compiler.llvm.expressions import CALL_NUMBER, SEED
from fortlane.compiler.llvm.kernels import LaneCode
from fortlane.compiler.scalarise.outline.exits.speculation import MAY_EXIT
from fortlane.compiler.scalarise.outline.exits.undo import Undo, plan_undo
from fortlane.compiler.scalarise.outline.kernel import Kernel, job_member
from fortlane.compiler.scalarise.outline.scatters import with_stamps
from fortlane.compiler.scalarise.outline.strategies import with_plain_twin, with_slack, with_strategies
from fortlane.compiler.scalarise.outline.views import Views
from fortlane.errors import InlinedLocation, UnsupportedError
from fortlane.templating import render

SECTIONS = job_member("sections", OFFSET, 1)
_MERGES = {"sum": "{} + {}", "min": "min({}, {})", "max": "max({}, {})", "and": "{} .and. {}", "or": "{} .or. {}"}
_MERGES |= {"iand": "iand({}, {})", "ior": "ior({}, {})"}


# In the cycles of analysis/cost.py: what a call of the driver adds to its loop, and the least work for threads.
CALL_WORK, VIEW_WORK, SHARED_WORK = 9000, 600, 400_000
LIST_WORK, NEVER = 150, 2**62  # a trip with less work does not repay the copying of a list's node
BRIEF_WORK = 500_000_000  # nothing can interrupt the original of a LOOP_OP, so it gets only what is soon done


@dataclass(frozen=True)
class Traits:
    """The figures of a kernel by which `auto` chooses a back end."""

    grain: int  # the trips in one vector
    particles: int  # the particles in one trip
    saving: int  # the percentage of the work that lanes save, or 0
    fewest: int  # a loop with fewer trips is left to the original
    variants: int  # its forms on lanes. The last is the one to use if they cannot be raced
    is_grouped: bool  # whether that one gains from iterations that are sorted by cell
    can_race: bool  # whether all forms give the same bits
    original_work: int  # a loop with less work is left to the original, unless lanes or threads take it


def _deferring(kernel: Kernel) -> Expr:
    """Return the cycles that a typical iteration spends on the log of its deferred statements."""
    most, least = (Const(deferral_cost(kernel.loop.body, branches), OFFSET) for branches in (True, False))
    return apply("merge", most, least, kernel.roles.appends.compacts)


def _width(outermost: Do, variant: Variant, is_known: Callable[[Expr], bool]) -> dict[str, Expr]:
    """Return how many lanes the first trip fills, unless that is unknown, or a constant that they were cut to fit."""
    at_first = replacing({ref(outermost.index): convert(ref(FIRST), outermost.index.type)})
    counts = [rewrite(trips(*loop.bounds), at_first) for loop in variant.loops]
    is_open = counts and all(is_known(expr) and integer(expr) is None for expr in counts)
    return {"width": chain("max", [convert(expr, OFFSET) for expr in counts])} if is_open else {}


def _joins_files(loop: Do) -> bool:
    """Return whether a loop holds a procedure of another file. gfortran inlines none, so the original is slower."""
    places = (stmt.at for stmt in statements(loop.body))
    return any(isinstance(at, InlinedLocation) and at.calls and at.file != loop.at.file for at in places)


def _settled_exit(kernel: Kernel) -> Expr:
    """Return the number of a side exit that the iterations take whatever their data, or else -1."""
    found = (
        apply("merge", Const(number if number < MAX_EXITS else 0), Const(-1), test)
        for number, site in enumerate(kernel.exits, 1)
        if (test := site.condition(is_settled=True)) != FALSE
    )
    return chain("max", [Const(-1), *found])


class KernelModule:
    """The Fortran module that is generated for one parallel loop."""

    def __init__(self, name: str, kernel: Kernel, variants: list[Variant], program: Program, target: Target) -> None:
        self.name, self.kernel, self.variants, self.target = name, kernel, variants, target
        self.stem, self.lanes = name.removeprefix("fl_op_"), by_preference(kernel, variants)
        self.scalar = with_plain_twin(with_stamps((kernel.loop,), kernel.stamps), kernel)
        locality, keys = (self.lanes[-1].locality, self.lanes[-1].keys) if self.lanes else (None, None)
        self.emitted = [*self.lanes, keys] if keys else self.lanes
        vector = [stmt for variant in self.emitted for stmt in variant.body]
        at, is_known = kernel.loop.at, partial(is_invariant, changing=written([kernel.loop]))
        self.estimate = estimate = work(kernel.loop.body, is_known, chunk_length(kernel.loop))
        with_logs = work(with_strategies(kernel.loop.body, kernel), is_known, chunk_length(kernel.loop))
        may_exit = kernel.may_exit
        undo = Undo() if may_exit == FALSE else plan_undo(kernel)
        # The figures from which the run time plans a call, each under its name in `fl_job`.
        figures = {
            "safe": all_of([*kernel.guards, *([negation(may_exit)] if undo.lost else [])]),
            **({MAY_EXIT.name: may_exit, "settled_exit": _settled_exit(kernel)} if kernel.exits else {}),
            "cost": estimate.expression(OFFSET),
            **({"deferring": _deferring(kernel)} if kernel.roles.appends.deferred else {}),
            "logging": (with_logs - estimate).expression(OFFSET),
            **(_width(kernel.loop, self.lanes[-1], is_known) if self.lanes else {}),
            **(locality.figures(is_known) if locality else {}),
        }
        used = set(needed_by((*self.scalar, *kernel.log.sites)))  # a read may have turned out to be dead
        self.reaches = {root: scratch(f"{root.name}_reach", OFFSET) for root in kernel.roles.reaches if root in used}
        self.checks = (
            *(Assign(at, ref(start), value) for start, value in kernel.starts.items()),
            *(Assign(at, ref(reach), kernel.roles.reaches[array]) for array, reach in self.reaches.items()),
            *(Assign(at, ref(job_member(figure, value.type)), value) for figure, value in figures.items()),
            *(
                Assign(at, ref(job_member("lane_bytes", OFFSET, 1), Const(number)), variant.scratch_bytes())
                for number, variant in enumerate(self.lanes, 1)
            ),
        )
        self.sections, self.lost = undo.sections, undo.lost
        ends = (Assign(at, ref(SECTIONS, ZERO), number) for _, numbers in undo.sections for number in numbers)
        everything = (*self.scalar, *vector, *self.checks, *kernel.log.sites, *ends)
        index = kernel.source.loop.index
        aliased = kernel.is_kept(index)  # such an index may have another name within the loop
        self.views = Views.of(kernel, [*needed_by(everything), *([index] if aliased else []), *kernel.copies])
        exprs, members = all_expressions(everything), [kernel.captures.members[member] for member in self.views.members]
        parts = [part for expr in exprs for part in subexpressions(expr)]
        called = [part.procedure.name for part in parts if isinstance(part, Invoke)]
        entered = {member.name for part in (*parts, *members) if isinstance(part, Ref) for member in part.path[1:]}
        self.module = Declarations(program, Namer([*called, name]), entered)
        self.module.needs([*exprs, *members])
        typed = (variable for whole in members for variable in whole.path if variable.has(Attr.EXACT_TYPE))
        for variable in (*self.views.all, *needed_by(everything), *typed):
            if variable.type.derived:
                self.module.type_of(variable.type)

    @property
    def number(self) -> int:
        """The number by which a device knows this loop. It changes with the order of the views."""
        return zlib.crc32(ascii([self.name, *(variable.name for variable in self.views.all)]).encode())

    def traits(self, vec_len: int, has_container: bool) -> Traits:
        has_lanes_within = self.kernel.source.nest or self.variants[0].name == "inner"
        grain, particles = 1 if has_lanes_within else vec_len, vec_len if has_container else 1
        saving = saving_of(self.lanes[-1]) if self.lanes else 0
        fewest = 0
        if (trip_work := self.estimate.constant) and not has_container:
            overhead = CALL_WORK + VIEW_WORK * len(self.views.all)
            fewest = min(SHARED_WORK // trip_work, 100 * overhead // (trip_work * saving) if saving else SHARED_WORK)
        if any(root.has(Attr.LISTED) for root in self.views.roots) and cost(self.kernel.loop.body) < LIST_WORK:
            fewest = NEVER
        is_grouped = bool(self.lanes) and self.lanes[-1].name == "groups"
        least = SHARED_WORK if has_container or _joins_files(self.kernel.loop) else BRIEF_WORK
        races = can_race(self.kernel, self.lanes, self.target)
        return Traits(grain, particles, saving, fewest, len(self.lanes), is_grouped, races, least)

    def text(self, title: str, launcher: str, sharers: list[str], traits: Traits, code: LaneCode) -> str:
        """Return the module's source. `sharers` are the routines that describe module data."""
        routines = [self._resolve(), self._check(), self._routine("threads", "One iteration at a time.")]
        body = routines[-1].prepare(self.scalar)
        routines[-1].poison()
        routines[-1].lines += routines[-1].printed(body)
        for foreign in code.foreign:
            routines.append(self._routine(foreign.name, "Statements that the lanes leave to Fortran."))
            routines[-1].receive(foreign.arguments, written(foreign.body))
            routines[-1].run(foreign.body)
        if self.kernel.log.sites:
            routines.append(self._replay())
        words = self._section_words()
        if self.kernel.may_exit != FALSE:
            routines.append(self._routine("bound", "The sections that a wave may write, as undo.f90 reads them."))
            stores = (Assign(self.kernel.loop.at, ref(SECTIONS, Const(n)), word) for n, word in enumerate(words, 1))
            routines[-1].run(tuple(stores))
        record = self.kernel.log.record_size(range(1, len(self.kernel.log.sites) + 1))
        copies = self._copies()
        return render(
            "compiler/fortran_text/kernel.f90",
            title=title,
            name=self.name,
            number=self.number,
            launcher=launcher,
            sharers=sharers,
            traits=traits,
            prints=self.kernel.logs_output,
            section_words=len(words),
            declarations=self.module.lines,
            routines={routine.name: routine for routine in routines},
            views=[(usage(self.views, variable), variable.name) for variable in self.views.all],
            pointers=[
                f"character(len=job%views({number})%bytes)"
                if has_open_length(variable.type)
                else self.module.type_of(variable.type)
                for number, variable in enumerate(self.views.all, 1)
            ],
            arguments=self._arguments,
            lanes={symbol: list(map(self._passed, passed)) for symbol, passed in code.arguments.items()},
            record=record_fields(record),
            logs=bool(self.kernel.log.sites),
            appends=bool(self.kernel.roles.appends.deferred),
            copies=copies,
            starts=[(self.views.number(start), start.type.kind) for start in self.views.starts],
        )

    def _section_words(self) -> list[Expr]:
        heads = (
            (Const(self.views.number(array)), Const(len(numbers) // 3), *numbers) for array, numbers in self.sections
        )
        return [word for section in heads for word in section]

    def _arguments(self, routine: KernelRoutine) -> list[str]:
        return [f"fl_{self.views.number(dummy)}{'' if dummy.dims else '(1)'}" for dummy in routine.arguments]

    def _passed(self, variable: Variable) -> tuple[str, bool]:
        """Return the argument that gives LLVM code a variable, and whether that is its address already."""
        if variable in (SEED, CALL_NUMBER):
            return {SEED: "fl_random_state%seed"}.get(variable, variable.name), False
        if variable.is_given or variable.is_parameter:
            return self._routine("", "").presets().get(variable) or self.module.names(variable), False
        return f"fl_views({self.views.number(variable)})%address", True

    def _routine(self, name: str, purpose: str) -> KernelRoutine:
        return KernelRoutine(name, purpose, self.views, self.module, not self.target.fast)

    def _resolve(self) -> KernelRoutine:
        routine = self._routine("resolve", "Checks the layouts, and finds the components that the loop uses.")
        views = self.views
        for variable in views.roots:
            routine.take(variable, False)
            if variable.type.base != "character" and (not variable.type.polymorphic or variable.dims):
                differs = f"{routine.view(variable)}%bytes /= storage_size({routine.names(variable)})/8"
                routine.add(f"if ({routine.view(variable)}%exists .and. {differs}) fl_job%safe = .false.")
        routine.add("if (.not. fl_job%safe) return")
        members = Members(routine)
        for variable in views.members:
            whole = self.kernel.captures.members[variable]
            if (component := whole.path[-1]).type.polymorphic and component.dims:
                raise UnsupportedError(f"the polymorphic array component `{component.name}`", self.kernel.loop.at)
            members.find(variable, whole)
        for guessed in (root for root in (*views.roots, *views.members) if root.has(Attr.GUESSED_BOUNDS)):
            view = routine.view(guessed)
            ends = ((end, n, getattr(dim, end)) for n, dim in enumerate(guessed.dims, 1) for end in ("lower", "upper"))
            wrong = " .or. ".join(f"{view}%{end}({n}) /= {routine.text(at)}" for end, n, at in ends if at)
            routine.add(f"if ({view}%exists .and. ({wrong})) fl_job%safe = .false.")
        for variable, stamps in self.kernel.stamps.items():
            routine.add(f"{routine.view(stamps)} = {routine.view(variable)}", f"{routine.view(stamps)}%bytes = 4")
        return routine

    def _check(self) -> KernelRoutine:
        routine = self._routine("check", "Whether the iterations are independent for these values, and what one costs.")
        routine.run(self.checks)
        for array, reach in self.reaches.items():
            view, last = routine.view(array), routine.names(reach)
            in_columns = f"{view}%count*({last} - {view}%lower({len(array.dims)}) + 1)"
            stretched = f"{last} + 1" if array in self.kernel.captures.flat else in_columns
            routine.add(f"fl_job%reaches({self.views.number(array)}) = {stretched}")
        return routine

    def _replay(self) -> KernelRoutine:
        routine = self._routine("replay", "The logged statements of one chunk, in the serial order.")
        log = self.kernel.log
        sites = routine.prepare_replay(tuple(map(with_slack, log.sites)), log.slots)
        routine.declarations += ["integer(8) :: fl_k, fl_r", "integer(8), allocatable :: fl_sorted(:)"]
        routine.add("if (fl_job%task == fl_lanes) call fl_order(fl_log(:fl_logged)%iteration, fl_sorted)")
        routine.add("!$omp ordered", "if (fl_is_undone(fl_job)) fl_logged = 0")
        routine.add("fl_records: do fl_k = 1, fl_logged", "  fl_r = fl_k")
        routine.add("  if (allocated(fl_sorted)) fl_r = fl_sorted(fl_k)", "  select case (fl_log(fl_r)%site)")
        for number, site in enumerate(sites, 1):
            routine.add(f"  case ({number})")
            if target := self._coloured(log.sites[number - 1]):
                routine.add(f"    if (fl_job%phase > 0) call fl_claim(fl_job, {routine.text(target)})")
            routine.lines += routine.printed((site,), 2)
        routine.add("  end select", "end do fl_records", "!$omp end ordered")
        return routine

    def _coloured(self, site: Stmt) -> Ref | None:
        """Return the element that a logged statement updates, if two ranges of one phase must not share it."""
        if not isinstance(site, Assign) or not (scatter := self.kernel.scatters.get(site.target.path)):
            return None
        return site.target if site.target.indices and not scatter.pinned else None

    def _copies(self) -> list[dict[str, object]]:
        """Return, for the template, how the threads' copies of each variable are cleared and merged."""
        kernel, copies = self.kernel, list[dict[str, object]]()
        for path, scatter in kernel.scatters.items():
            if scatter.can_copy and (operation := kernel.roles.of[path].operation):
                of = path[0].type
                zero = {"real": f"-0.0_{of.kind}", "complex": f"(-0.0_{of.kind}, -0.0_{of.kind})"}.get(of.base, "0")
                merged = _MERGES[operation].format("mine(i)", "other(i)")
                copies.append(self._copy(path[0], merged=merged, zero=zero if operation == "sum" else ""))
        copies += [self._copy(variable, stamps=self.views.number(stamps)) for variable, stamps in kernel.stamps.items()]
        return copies

    def _copy(self, variable: Variable, merged: str = "", zero: str = "", stamps: int = 0) -> dict[str, object]:
        of, view = self.module.type_of(variable.type), self.views.number(variable)
        may_dangle = bool(zero) and variable.has(Attr.POINTER)  # if no iteration adds to it
        how = {"merged": merged, "zero": zero, "stamps": stamps, "may_dangle": may_dangle}
        return {"name": variable.name, "view": view, "type": of, **how}
