"""LOOP_OP: find the loops of a user's own routine, inline them, and patch in their launches."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from fortlane.compiler.analysis.dependence import FIRST, LAST, STEP
from fortlane.compiler.analysis.speculation import is_safe
from fortlane.compiler.fortran_text.call_sites import LoopLaunch, Staging, is_shadowed
from fortlane.compiler.fortran_text.expressions import own_name
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.read.directives import DO, loop_ends
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.text import bracketed, is_assignment, split, squeezed
from fortlane.compiler.frontend.resolve.bodies import first_action
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.ir import Apply, Attr, Body, Do, Expr, Procedure, ProcedureAttr, Rebinding, Variable, ref
from fortlane.compiler.ir.addresses import addressed, named_procedure
from fortlane.compiler.ir.fold import convert
from fortlane.compiler.ir.intrinsics import is_elemental
from fortlane.compiler.ir.walk import bodies, find_all, has_calls, live_statements, subexpressions
from fortlane.compiler.ops.afterwards import (
    asked_elsewhere,
    host_variables,
    may_run_again,
    outlives_its_routine,
    read_elsewhere,
    shared_variables,
)
from fortlane.compiler.ops.clauses import clauses_of
from fortlane.compiler.ops.directives import patch_directives
from fortlane.compiler.ops.exits import with_error_exits
from fortlane.compiler.ops.lists.sites import ListSite
from fortlane.compiler.ops.lists.walks import ListWalk, list_walk
from fortlane.compiler.scalarise.arrays.transformational import check_products
from fortlane.compiler.scalarise.inline.inliner import Inliner
from fortlane.compiler.scalarise.inline.rebinding import rebound_in
from fortlane.compiler.scalarise.outline.kernel import Parallel
from fortlane.compiler.scalarise.own_allocatables import with_own_allocatables
from fortlane.errors import ManifestError, UnsafeKernelError, did_you_mean

LAST_LABEL = 99999


@dataclass(frozen=True)
class RoutineLoop:
    """One loop that a LOOP_OP names."""

    entry: Entry
    procedure: Procedure
    scope: Scope
    loop: Do
    statement: Statement  # its `do` statement in the source
    walk: ListWalk | None  # if it steps along a linked list

    def is_visible(self, variable: Variable) -> bool:
        """Return whether the loop's site describes a variable. Otherwise its module or COMMON block does."""
        if variable.has(Attr.CACHED):
            return False
        if variable.has(Attr.LISTED):
            return True
        is_named = self.scope.at(self.statement).find(variable.name) is (
            named_procedure(variable) or addressed(variable)
        )
        if variable.storage in ("module", "common"):
            return is_named and not variable.has(Attr.CODE_ADDRESS) and variable.name in self.scope.specification.names
        if not is_named and variable.name != self.loop.index.name:
            cause = f"the loop uses the `{variable.name}` of {variable.at}, but here that name means something else."
            raise UnsafeKernelError(cause, self.loop.at, "Rename one of the two.")
        return True

    def parallel(self, inliner: Inliner) -> Parallel:
        """Return the loop with its body inlined."""
        loop, entry = self.loop, self.entry
        stated = zip(loop.bounds, (FIRST, LAST, STEP), strict=True)
        first, last, step = (bound if _is_plain(bound) else convert(ref(given), bound.type) for bound, given in stated)
        index = replace(loop.index, attributes=frozenset()) if loop.index.has(Attr.CONCURRENT_INDEX) else loop.index
        inliner.out.at = loop.at
        check_products(inliner.out, loop)
        body = with_error_exits(self.walk.body if self.walk else loop.body, self.procedure.body or ())
        plain = replace(loop, index=index, first=first, last=last, step=step, body=body)
        plain, assigned = with_own_allocatables(plain, self.procedure.body or (), shared_variables(self.scope))
        inliner.out.allocatables.outliving = {variable: set() for variable in assigned}
        pointers = self.walk.names(index, loop.at) if self.walk else {}
        *_, lowered = inliner.lower((plain,), {loop.index: ref(index), **pointers})
        assert isinstance(lowered, Do)
        lowered = self.walk.on_copies(lowered) if self.walk else lowered
        lowered = replace(lowered, body=inliner.streams.started(ref(index), lowered.body))
        nest = {(inner.at, inner.index.name) for inner in find_all(loop.body, Do) if inner.index.name in entry.over[1:]}
        needed = read_elsewhere(self.procedure, self.scope, loop.body)
        rebound = rebound_in(filter(inliner.is_compiled, find_all(plain.body, Rebinding)))
        asked = needed | asked_elsewhere(self.procedure, self.scope, self.loop) if rebound else set()
        hosts = self.scope.host.entities.values() if self.scope.host else ()
        if lasting := next((variable for variable in rebound if variable in asked or variable in hosts), None):
            cause = f"`{lasting.name}` is pointed or allocated in the loop, and used outside it too."
            raise UnsafeKernelError(cause, loop.at, "Give the loop a variable of its own for this.")

        def is_kept(variable: Variable) -> bool:
            return variable in needed or outlives_its_routine(variable) or variable in hosts

        return Parallel(
            entry,
            lowered,
            nest,
            is_kept,
            inliner.out.required,
            inliner.streams.used,
            inliner.saved.explained,
            inliner.reached,
            may_run_again(self.procedure, loop),
        )

    def patch(self, launch: LoopLaunch, wanted: str, copies: Copies) -> None:
        """Put the launch before the loop, whose bounds then come from the run time."""
        statement, unit = self.statement, self.scope.unit
        header = DO.fullmatch(squeezed(statement.text))
        assert header
        name, label, control = header.groups()
        loop = f"fl_loop_{launch.name}"
        concurrent = re.match(r"concurrent\(", control, re.IGNORECASE) and len(split(control, "=")) == 1
        items = split(bracketed(control)[1]) if concurrent else [control]
        place = [item.partition("=")[0].rpartition("::")[2].lower() for item in items].index(self.loop.index.name)
        index, _, limits = items[place].partition("=")
        first, last, step, *_ = *split(limits, ":" if concurrent else ","), "1"
        resumed = [f"{loop}%first", f"{loop}%last", step if re.fullmatch(r"[-+]?\d+", step) else f"{loop}%step"]
        items[place] = f"{index} = {(':' if concurrent else ', ').join(resumed)}"
        # `default(none)` would reject the generated names.
        locality = re.sub(r"default\(none\)", "", bracketed(control)[2], flags=re.IGNORECASE)
        control = f"concurrent ({', '.join(items)}) {locality}" if concurrent else items[0]
        shadowed = partial(is_shadowed, self.scope.at(statement))
        taken = {other.label for other in unit.statements}
        labels = (number for number in range(LAST_LABEL, 0, -1) if number not in taken)
        free = None if concurrent else next(islice(labels, launch.number, None))
        listed = ListSite(self.walk, launch.name) if self.walk else None
        staging, spelt = (listed.staging(), listed.spelt) if listed else (Staging(), own_name)
        site = launch.site((first, last, step), wanted, spelt, shadowed, free, staging)
        for line in site.uses:
            copies.add_use(unit, line)
        copies.insert_at_start(first_action(self.scope), site.declarations, are_declarations=True)
        labelled = [f"{statement.label} continue"] if statement.label else []
        opening = [*site.statements, f"{name} do {label} {control}", *site.each_trip(index), *site.each_particle(index)]
        copies.replace(
            statement, [*labelled, *opening, *(listed.mark_changes(self.loop, unit, copies) if listed else ())]
        )
        patch_directives(statement, self.scope, copies)
        if end := self._own_end():
            copies.insert_after(end, [*staging.end, *site.after])
        elif site.random:
            cause = "`random=` needs a loop with an end of its own, and this one shares it with the loop around it."
            raise UnsafeKernelError(cause, statement.at, "Name the outer loop in `over`.")

    def _own_end(self) -> Statement | None:
        """Return the last statement of the loop, unless that also ends the loop around it."""
        ends = loop_ends(self.scope.unit)
        end, place = ends[self.statement], self.scope.unit.statements.index
        is_shared = any(other is end and place(first) < place(self.statement) for first, other in ends.items())
        return None if is_shared else end


def _is_plain(bound: Expr) -> bool:
    """Return whether a loop bound is simple enough for the dependence test to use."""
    names = (part.name for part in subexpressions(bound) if isinstance(part, Apply))
    simple = all(is_elemental(name) or name in ("size", "lbound", "ubound") for name in names)
    return simple and is_safe(bound) and not has_calls(bound)


def routine_loops(entry: Entry, procedure: Procedure, program: Program) -> list[RoutineLoop]:
    """Return the loops of a procedure that an entry names, or raise ManifestError if it names one that is not there."""
    scope = program.scope_of(procedure)
    body = procedure.body or ()
    found = list(_outermost(body, entry.over[0], entry.lines))
    reached = {stmt.at for stmt in live_statements(body)}  # the others belong to another ENTRY point
    found = found if entry.lines else [loop for loop in found if loop.at in reached] or found
    every = find_all(body, Do)
    if not any(loop.index.name == entry.over[0] for loop in every):
        indices = dict.fromkeys(loop.index.name for loop in every)
        names = ", ".join(f"`{name}`" for name in indices)
        listed = f"Its loops are over {names}." if indices else "It has no counted loop."
        remedy = f"{did_you_mean(entry.over[0], indices)} {listed}".strip()
        raise ManifestError(f"`{procedure.name}` has no loop over `{entry.over[0]}`.", entry.at, remedy)
    for line in entry.lines:
        if line not in [loop.at.line for loop in found]:
            starts = ", ".join(str(loop.at.line) for loop in every if loop.index.name == entry.over[0])
            cause = f"no loop over `{entry.over[0]}` starts at line {line}."
            raise ManifestError(cause, entry.at, f"Such loops start at {starts}.")
    inside = {stmt.index.name for loop in found for stmt in find_all(loop.body, Do)}
    if missing := next((name for name in entry.over[1:] if name not in inside), None):
        cause = f"no loop over `{missing}` lies within one over `{entry.over[0]}`."
        raise ManifestError(cause, entry.at, "List the indices from the outermost to the innermost.")

    headers = [(loop, _header_of(loop, every, scope)) for loop in found]
    # A pure routine may not call `c_f_pointer`.
    is_pure = procedure.has(ProcedureAttr.PURE, ProcedureAttr.ELEMENTAL)
    walks = {loop: None if is_pure else list_walk(loop, host_variables(scope)) for loop in found}
    return [
        RoutineLoop(
            replace(entry, clauses=clauses_of(loop, header, scope)), procedure, scope, loop, header, walks[loop]
        )
        for loop, header in headers
    ]


def _header_of(loop: Do, every: list[Do], scope: Scope) -> Statement:
    """Return the `do` statement of a loop. Its line may hold several loops, even with the same index."""
    index, sets_index = loop.index, re.compile(rf"(?<![a-z_$]){re.escape(loop.index.name)}=")
    on_line = (statement for statement in scope.unit.statements if statement.at == loop.at)
    headers = (statement for statement in on_line if not is_assignment(statement.key) and DO.fullmatch(statement.key))
    own = [header for header in headers if sets_index.search(DO.sub(r"\3", header.key))]
    twins = (other for other in every if other.at == loop.at and other.index.name == index.name)
    matches = [twin.index is index and (twin is loop or index.has(Attr.CONCURRENT_INDEX)) for twin in twins]
    return own[matches.index(True)]


def _outermost(body: Body, index: str, lines: tuple[int, ...]) -> Iterator[Do]:
    for stmt in body:
        loop = _turned_outwards(stmt, index) if isinstance(stmt, Do) else None
        if loop and loop.index.name == index and (not lines or loop.at.line in lines):
            yield loop
        else:
            for inner in bodies(stmt):
                yield from _outermost(inner, index, lines)


def _turned_outwards(loop: Do, index: str) -> Do:
    """Move the loop over `index` to the outside of a `do concurrent`, whose ranges may nest in any order."""
    match loop.body:
        case (Do() as inner,) if (
            loop.index.name != index and inner.at == loop.at and inner.index.has(Attr.CONCURRENT_INDEX)
        ):
            inner = _turned_outwards(inner, index)
            return replace(inner, body=(replace(loop, body=inner.body),)) if inner.index.name == index else loop
    return loop
