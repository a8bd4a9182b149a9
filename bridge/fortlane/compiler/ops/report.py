"""What `fortlane check` prints for an op."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from fortlane.compiler.analysis.roles import Role
from fortlane.compiler.fortran_text.expressions import expression
from fortlane.compiler.fortran_text.kernels import NEVER, KernelModule, Traits
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.gfortran_rules.complex_arithmetic import whole_path
from fortlane.compiler.ir import (
    Accumulate,
    Assign,
    Attr,
    Declare,
    Expr,
    Foreign,
    Lanes,
    Output,
    Path,
    SideExit,
    Stmt,
    Variable,
    path_name,
)
from fortlane.compiler.ir.fold import all_of, any_of
from fortlane.compiler.ir.walk import find_all, mentioned, statements, variables, written
from fortlane.compiler.lanes.divergence import native_statements
from fortlane.compiler.lanes.foreign import library_function
from fortlane.compiler.lanes.library_calls import is_library_statement
from fortlane.compiler.lanes.target import LANE
from fortlane.compiler.lanes.widen import Variant
from fortlane.compiler.llvm.maths.routines import VECTORISED
from fortlane.compiler.scalarise.outline.kernel import Kernel
from fortlane.errors import LimitError, Location

WIDTH = 110
MOST_SWITCHES = 4  # that are spelt out for one side exit


def describe(entry: Entry, loops: Sequence[tuple[KernelModule, Traits]]) -> str:
    """Return the report of one op: the roles of its variables, its run-time tests, and which lines run in SIMD."""
    lines = [f"{entry.kind}({entry.driver}, {entry.kernel})"]
    for module, traits in loops:
        source = module.kernel.source.loop
        what = {"LOOP_OP": f"loop over {source.index.name}", "MAP_OP": "parallel loop"}.get(entry.kind, "kernel")
        lines.append(f"  {what} at {source.at}: `auto` {_choice(traits)}")
        for heading, text in (*_roles(module), *_guards(module), *_exits(module), *_lines(module)):
            head = f"    {heading:<14}"
            lines += textwrap.wrap(text, WIDTH, initial_indent=head, subsequent_indent=" " * 18, break_on_hyphens=False)
    return "\n".join(lines)


def _choice(traits: Traits) -> str:
    if traits.fewest == NEVER:
        return "leaves it to the original, since copying its nodes would cost more than it saves"
    if traits.variants and traits.can_race:
        return "times lanes against threads"
    return "uses lanes" if traits.saving else "uses threads"


def _roles(module: KernelModule) -> Iterator[tuple[str, str]]:
    kernel, named = module.kernel, defaultdict(list)
    for path, role in kernel.roles.of.items():
        if path[0] in kernel.roles.appends.updated:
            named["accumulated"].append(f"{path_name(path)} (in order)")
        elif path[0] not in kernel.starts and not _is_ours(path[0]):
            named[role.kind].append(_variable(path, role, kernel.copies.get(path[0], False)))
    for local in mentioned(kernel.source.loop.body):
        if local.is_scratch and local.has(Attr.DECLARED, Attr.ALLOCATED_HERE) and not _is_ours(local):
            named["private"].append(local.name)
    for kind in ("uniform", "per-iteration", "private", "accumulated", "appended"):
        if named[kind]:
            yield kind, ", ".join(dict.fromkeys(named[kind]))


def _is_ours(variable: Variable) -> bool:
    """Return whether a variable is a flag of a cache, a saved local or a list, or is part of a map's loop."""
    is_generated = variable.has(Attr.IS_FOUND) or variable.name.startswith("fl_")
    return is_generated or (variable.has(Attr.CACHED, Attr.LISTED) and not variable.at.text)


def _variable(path: Path, role: Role, kept: bool) -> str:
    promise = "by OpenMP" if role.by_clause else "promised" * (role.promised and not role.is_cache)
    notes = [note for note in (role.operation, role.is_cache and "cache", promise, kept and "last value kept") if note]
    return path_name(path) + (f" ({', '.join(notes)})" if notes else "")


def _guards(module: KernelModule) -> Iterator[tuple[str, str]]:
    guarded = defaultdict(list)
    for path, guard in module.kernel.roles.guards.items():
        guarded[_spelt(guard)].append(path_name(path))
    if switches := [required.test for required in module.kernel.source.required]:
        guarded[_spelt(all_of(switches))].append("when=")
    for path in module.lost[:1]:
        why = "lies behind an allocatable or a pointer in each element" if path[1:] else "has an unknown size"
        yield (
            "at the call",
            f"serial if a side exit is in reach, since `{path_name(path)}` {why} and cannot be restored",
        )
    for test, names in guarded.items():
        yield "at the call", f"serial unless, for {', '.join(names)}: {test}"


def _spelt(test: Expr) -> str:
    return expression(test).replace("_8", "").replace("fl_", "")


def _exits(module: KernelModule) -> Iterator[tuple[str, str]]:
    if module.kernel.logs_output:
        yield "in order", _ranges([stmt.at for stmt in find_all(module.kernel.log.sites, Output)])
    for site in module.kernel.exits:
        own = ([test for test in path.tests if not any(map(_is_ours, variables(test)))] for path in site.paths)
        paths = list(dict.fromkeys(map(tuple, own)))
        is_short = sum(map(len, paths)) <= MOST_SWITCHES
        test = f"if {_spelt(any_of(map(all_of, paths)))}" if is_short else "under certain switches"
        only = f", only {test}" if all(paths) else ""
        remedy = f" {site.refusal.remedy}" if site.refusal.promise or isinstance(site.refusal, LimitError) else ""
        yield "side exit", f"{site.at}{only}: {site.refusal.cause}{remedy}"


def _lines(module: KernelModule) -> Iterator[tuple[str, str]]:
    first, *others = module.variants
    for at, why in first.scalar.items():
        yield "not in SIMD", f"the loop at {at}: {why}"
    by_reason: dict[str, list[Location]] = defaultdict(list)
    in_phases = [
        stmt for stmt in native_statements(tuple(find_all(first.body, Lanes))) if not is_library_statement(stmt)
    ]
    calls = [stmt for stmt in native_statements(first.body) if is_library_statement(stmt) and not module.target.fast]
    for stmt in (*in_phases, *(stmt for stmt in calls if written([stmt]) & first.storage.varying)):
        if why := _why_per_lane(stmt, module.kernel, first):
            by_reason[why] += [inner.at for inner in statements([stmt])]
    is_widened = {stmt.at for loop in first.loops for stmt in statements([loop]) if not isinstance(stmt, Declare)}
    by_reason[""] = list(is_widened.difference(*by_reason.values()))
    for why, places in sorted(by_reason.items()):
        if places:
            yield ("per lane", f"{_ranges(places)}: {why}") if why else ("SIMD", _ranges(places))
    for variant in others:
        lines, is_inner = _ranges([loop.at for loop in variant.loops]), variant.name == "inner"
        yield "or else", f"lanes over the inner loops at {lines}" if is_inner else "lanes in one cell walk together"


def _why_per_lane(stmt: Stmt, kernel: Kernel, variant: Variant) -> str:
    if isinstance(stmt, Accumulate):
        if copy := kernel.stamped_by(stmt.target.root):
            return f"keeps the last value of `{copy.name}`"
        if variant.free_term(stmt) and variables(stmt.target).isdisjoint({LANE, *variant.storage.varying}):
            return ""  # each lane keeps a partial sum
        return f"updates `{path_name(whole_path(stmt.target))}`, which iterations share"
    if isinstance(stmt, Assign) and (name := library_function(stmt.value)) and name not in VECTORISED:
        return f"`{name}` of the maths library"
    return stmt.reason if isinstance(stmt, Foreign) and not isinstance(stmt.body[0], SideExit) else ""


def _ranges(places: list[Location]) -> str:
    files = []
    for name, group in groupby(sorted(places), lambda at: str(at).rpartition(":")[0]):
        numbers = sorted({at.line for at in group})
        runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
        files.append(f"{name}:" + ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs))
    return "; ".join(files)
