"""The LLVM module of one parallel loop for a GPU, and the description by which the run time launches it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from fortlane.abi.gpu_description import Loop
from fortlane.abi.layouts import LAUNCH_HEADER, LaunchStatus
from fortlane.compiler.analysis.dependence import LAST
from fortlane.compiler.analysis.locality import first_gathers
from fortlane.compiler.gpu.atomics import DeviceLog, Stops, atomically, status, with_atomics, without_output_items
from fortlane.compiler.gpu.constants import Constants
from fortlane.compiler.gpu.entries import Entry
from fortlane.compiler.gpu.exits import with_bounds_tested, with_exits, without_exits
from fortlane.compiler.gpu.given import INTEGERS, ITEM, KEYS, ORDER, REALS, ROOM, ROUND, STATUS, THREAD, THREADS
from fortlane.compiler.gpu.limits import check, element_bytes, refuse
from fortlane.compiler.gpu.locality import cut, keys_of
from fortlane.compiler.gpu.nests import Nest
from fortlane.compiler.gpu.operands import is_on_heap, is_reduced, operands_of
from fortlane.compiler.gpu.threads import BlockViews, DeviceModule, emit_task
from fortlane.compiler.ir import OFFSET, Assign, Block, Body, Const, Defer, Do, Exit, If, Label, Variable, ref
from fortlane.compiler.ir.fold import ZERO, apply, chain, convert
from fortlane.compiler.ir.walk import find_all, mentioned, needed_by, substitute, variables, written
from fortlane.compiler.lanes.conditions import without_short_circuits
from fortlane.compiler.lanes.target import Target
from fortlane.compiler.llvm.functions import Function
from fortlane.compiler.scalarise.arrays.values import stored
from fortlane.compiler.scalarise.outline.scatters import CHUNK, with_stamps
from fortlane.compiler.scalarise.outline.views import Views
from fortlane.compiler.scalarise.promotion import promote

PARAMETER_WORDS = 512


class DeviceLoop:
    """The device code of one loop, whose container, if any, is `lanes` wide. Making it may raise BackendError.

    With `tries`, it gets the kernel "trial" too, for the calls that may take a side exit.
    """

    def __init__(
        self, name: str, views: Views, lanes: int | None, target: Target, constants: Constants, tries: bool
    ) -> None:
        self.kernel = kernel = views.kernel
        self.views = BlockViews(kernel, views.roots, views.members, views.stamps, views.starts)
        self.target, self.constants, self.stops, self.module = target, constants, Stops(), DeviceModule()
        keep = partial(with_exits, prints=kernel.logs_output) if tries else without_exits
        loop, trial, at = self._checked(without_exits), self._checked(keep) if tries else None, kernel.loop.at
        numbers = sorted({stmt.site for stmt in find_all((trial or loop).body, Defer)})
        sites = {number: without_output_items(keep((kernel.log.sites[number - 1],))) for number in numbers}
        self.log, self.has_log = DeviceLog(kernel.log, sites), bool(sites)
        nest = Nest.of(loop, kernel, lanes)
        self.loop = Loop(name, list(at), views=len(views.all), width=nest.width)
        self.heap_arrays = [variable for variable in mentioned([trial or loop]) if is_on_heap(variable)]
        bodies = self._ordered(nest) or {"run": nest.over_items(nest.loops[-1].body)}
        if trial:
            nest = Nest.of(trial, kernel, lanes)
            bodies["trial"] = nest.over_items(nest.loops[-1].body)
        if sites:
            bodies["replay"] = self.log.replay(at)
            check(tuple(stmt for site in sites.values() for stmt in site), target)
        self.views.operands = dict(operands_of(tuple(stmt for body in bodies.values() for stmt in body), views))
        self._describe()
        tasks = {task: self._task(task, body, tries and task in ("trial", "replay")) for task, body in bodies.items()}
        self._add_kernels(tasks)

    def _checked(self, change: Callable[[Body], Body]) -> Do:
        (loop,) = without_output_items(change((self.kernel.loop,)))
        assert isinstance(loop, Do)
        check((loop,), self.target)
        return loop

    def _ordered(self, nest: Nest) -> dict[str, Body] | None:
        """Return the tasks of a loop that runs in sorted order, or None. Last values and appends need serial order."""
        kernel, inner = self.kernel, nest.loops[-1]
        if kernel.copies or self.has_log or nest.width is None or self.heap_arrays:
            return None
        promised = {path for roles in (nest.roles, kernel.roles) for path, role in roles.of.items() if role.promised}
        owned = set(nest.roles.having("per-iteration")) - promised - set(kernel.scatters)
        tables = {path[0] for path in kernel.roles.having("uniform")}
        if not (gathers := first_gathers(promote(inner, owned), tables)):
            return None
        # The cut comes first, so that each piece stores the iteration's own elements as it ends.
        plain = next((gather.stmt for gather in first_gathers(inner, {gathers[0].element.root})), None)
        pieces = cut(inner.body, plain, written([nest.loops[0]])) if plain else None
        inner = promote(replace(inner, body=pieces.body) if pieces else inner, owned)
        gathers = first_gathers(inner, tables)
        gathers = [gathers[0], gathers[-1]] if pieces and len(gathers) > 1 else gathers[:1]
        if not gathers:
            return None
        self.loop.tables = [self.views.number(gather.element.root) - 1 for gather in gathers]
        self.loop.carried = pieces.words if pieces else 0
        probe = keys_of(inner.body, gathers, kernel.scatters)
        return {
            "run": nest.over_items(inner.body, ordered=True),
            "keys": nest.over_items(probe, (Assign(inner.at, ref(KEYS, ITEM), ZERO),)),
        }

    def _task(self, name: str, body: Body, is_speculative: bool) -> tuple[str, list[Variable]]:
        """Emit a thread's work in one kernel as a function. Return its name, and the variables that it takes."""
        body, operands = self._lowered(name, body, is_speculative), self.views.operands
        own = (THREAD.root, THREADS.root, STATUS, ORDER, KEYS, INTEGERS, REALS, self.log.records)
        placed = {v for v, operand in operands.items() if operand.private or operand.passing in ("read", "written")}
        placed.update(own, self.heap_arrays, self.views.stamps)
        used = dict.fromkeys(map(self.kernel.captures.unflattened, needed_by(body)))
        symbol, passed = f"fl_task_{self.loop.name}_{name}", [variable for variable in used if variable in placed]
        parameters = ["ptr noalias"] * (1 + len(passed))  # the run time has checked that nothing written overlaps
        code = Function(self.module, symbol, parameters, self.kernel.loop.at, self.target.fast)
        code.linkage, code.attributes = "internal", " alwaysinline"
        emit_task(code, body, passed, self.views, self.target, self.constants)
        return symbol, passed

    def _lowered(self, name: str, body: Body, is_speculative: bool) -> Body:
        kernel, at, end = self.kernel, self.kernel.loop.at, Label("thread")
        body = without_short_circuits(body)
        body = with_bounds_tested(body, self.views) if is_speculative else body
        if name != "replay":
            body = substitute(with_stamps(self.log.with_records(body), kernel.stamps), {CHUNK: ROUND.root})
            body = with_atomics(body, {path for path in kernel.scatters if not is_reduced(path, kernel)})
        if self.heap_arrays and name != "replay":
            sizes = ([convert(n, OFFSET) for n in stored(ref(array)).extents] for array in self.heap_arrays)
            needed = chain("max", [chain("*", [Const(1, OFFSET), *extents]) for extents in sizes])
            report = atomically(at, "max", status(LaunchStatus.NEEDED), needed)
            body = If(at, apply(">", needed, ROOM), (report, Exit(at, end))), *body
        return (Block(at, end, self.stops.lowered(body, end)),)

    def _add_kernels(self, tasks: dict[str, tuple[str, list[Variable]]]) -> None:
        loop = self.loop
        loop.kernels = [*tasks, *(["shared", "sum"] if any(operand.grouped for operand in loop.operands) else [])]
        for name in loop.kernels:
            entry = Entry(self.module, loop, name, self.views, self.target)
            if name == "sum":
                entry.sum_copies()
            else:
                entry.call(*tasks.get(name, tasks["run"]), self.heap_arrays)

    def _describe(self) -> None:
        loop, operands = self.loop, list(self.views.operands.values())
        loop.operands, loop.stops = operands, self.stops.notes
        loop.reduces = any(operand.kept or (operand.private and operand.operation) for operand in operands)
        loop.needs_its_end = LAST in variables(*self.kernel.starts.values())
        loop.heap_arrays = [element_bytes(array.type) for array in self.heap_arrays]
        loop.record = element_bytes(self.log.records.type) * self.has_log
        last = operands[-1] if operands else None
        value = -(-(last.size or 0) * last.element // 8) if last and last.passing == "value" else 0
        first = last.value_word + value if last else len(LAUNCH_HEADER)
        loop.pointers = {name: word for word, name in enumerate(self._pointers(), first)}
        loop.words = first + len(loop.pointers)
        if loop.words > PARAMETER_WORDS:
            raise refuse(f"a loop of {len(operands)} variables, which do not fit in one launch", self.kernel.loop.at)

    def _pointers(self) -> Iterator[str]:
        """Yield the name of each device address that a launch passes."""
        yield from (array.name for array in (STATUS, ORDER, KEYS, INTEGERS, REALS, self.log.records))
        yield from (f"spare{number}" for number in range(len(self.heap_arrays)))
        for operand in self.loop.operands:
            wanted = {
                "data": operand.passing in ("read", "written"),
                "copies": operand.grouped or operand.kept or operand.private == "global",
                "rounds": operand.kept and operand.private == "global",
                "stamps": operand.kept,
            }
            yield from (f"{name}{operand.view + 1}" for name, is_wanted in wanted.items() if is_wanted)
