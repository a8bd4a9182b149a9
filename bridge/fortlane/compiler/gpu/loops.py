"""The device module of one parallel loop, and the description by which the run time launches it."""

from __future__ import annotations

from dataclasses import replace

from fortlane.abi.gpu_description import Loop
from fortlane.abi.layouts import LAUNCH_HEADER, LaunchStatus
from fortlane.compiler.analysis.dependence import LAST
from fortlane.compiler.analysis.locality import first_gathers
from fortlane.compiler.fortran_text.names import Namer
from fortlane.compiler.fortran_text.routines import all_expressions, record_fields
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.gpu.arithmetic import with_device_arithmetic
from fortlane.compiler.gpu.atomics import Stops, atomically, with_atomics, without_output_items
from fortlane.compiler.gpu.given import ITEM, KEYS, ROOM, STATUS
from fortlane.compiler.gpu.limits import check, check_flags, element_bytes, refuse
from fortlane.compiler.gpu.locality import cut, keys_of
from fortlane.compiler.gpu.nests import Nest
from fortlane.compiler.gpu.operands import is_reduced, operands_of
from fortlane.compiler.gpu.routines import DeviceDeclarations, DeviceRoutine, is_on_heap
from fortlane.compiler.ir import (
    OFFSET,
    Assign,
    Block,
    Body,
    Const,
    Defer,
    Do,
    Exit,
    If,
    Label,
    SideExit,
    Stmt,
    Variable,
    ref,
)
from fortlane.compiler.ir.fold import ZERO, apply, chain, convert
from fortlane.compiler.ir.walk import find_all, mentioned, transform, variables, written
from fortlane.compiler.scalarise.arrays.values import stored
from fortlane.compiler.scalarise.outline.exits.speculation import MAY_EXIT
from fortlane.compiler.scalarise.outline.scatters import with_stamps
from fortlane.compiler.scalarise.outline.views import Views
from fortlane.compiler.scalarise.promotion import promote
from fortlane.templating import render

PARAMETER_WORDS = 512
SERVICES = ("status", "order", "keys", "integers", "reals", "log")


def _without_exits(body: Body) -> Body:
    """Drop the side exits, with the tests that serve them. A call that may reach one runs on the host."""

    def kept(stmt: Stmt) -> list[Stmt]:
        return [] if isinstance(stmt, SideExit) or (isinstance(stmt, If) and stmt.test == ref(MAY_EXIT)) else [stmt]

    return transform(body, kept)


class DeviceLoop:
    """The device code of one loop, whose container, if any, is `lanes` wide. Making it may raise BackendError."""

    def __init__(self, name: str, views: Views, program: Program, lanes: int | None) -> None:
        self.kernel, self.views, self.stops = views.kernel, views, Stops()
        kernel = self.kernel
        self.declarations = DeviceDeclarations(program, Namer([name]), ())
        (loop,) = without_output_items(_without_exits((kernel.loop,)))
        assert isinstance(loop, Do)
        numbers = sorted({stmt.site for stmt in find_all(loop.body, Defer)})
        self.sites = {
            number: without_output_items(_without_exits((kernel.log.sites[number - 1],))) for number in numbers
        }
        deferred = tuple(stmt for site in self.sites.values() for stmt in site)
        check((loop, *deferred))
        check_flags((loop, *deferred), program.dialect)
        nest = Nest.of(loop, kernel, lanes)
        self.loop = Loop(name, list(loop.at), views=len(self.views.all), width=nest.width)
        self.routines: dict[str, DeviceRoutine] = {}
        self.heap_arrays = [variable for variable in mentioned([loop]) if is_on_heap(variable)]
        bodies = self._ordered(nest) or {"run": nest.over_items(nest.loops[-1].body)}
        self.operands = dict(operands_of((*bodies["run"], *deferred), self.views))
        for task, body in bodies.items():
            self._routine(task).run(self._lowered(with_stamps(body, kernel.stamps)))
        if self.sites:
            self._replay()
        self._describe()

    def _routine(self, name: str) -> DeviceRoutine:
        return self.routines.setdefault(name, DeviceRoutine(name, "", self.views, self.declarations))

    def _ordered(self, nest: Nest) -> dict[str, Body] | None:
        """Return the tasks of a loop that runs in sorted order, or None. Last values and appends need serial order."""
        kernel, inner = self.kernel, nest.loops[-1]
        if kernel.copies or self.sites or nest.width is None or self.heap_arrays:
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

    def _lowered(self, body: Body) -> Body:
        at, end = self.kernel.loop.at, Label("thread")
        body = with_atomics(body, {path for path in self.kernel.scatters if not is_reduced(path, self.kernel)})
        if self.heap_arrays:
            sizes = ([convert(n, OFFSET) for n in stored(ref(array)).extents] for array in self.heap_arrays)
            needed = chain("max", [chain("*", [Const(1, OFFSET), *extents]) for extents in sizes])
            report = atomically(at, "max", ref(STATUS, Const(LaunchStatus.NEEDED.value)), needed)
            body = If(at, apply(">", needed, ROOM), (report, Exit(at, end))), *body
        return self._declared((Block(at, end, self.stops.lowered(body, end)),))

    def _declared(self, body: Body) -> Body:
        body = with_device_arithmetic(body)
        self.declarations.needs(all_expressions(body))
        return body

    def _replay(self) -> None:
        routine, end = self._routine("replay"), Label("replay")
        slots = [self.kernel.log.slots[number - 1] for number in self.sites]
        blocks = tuple(Block(body[0].at, Label("site"), self.stops.lowered(body, end)) for body in self.sites.values())
        prepared = routine.prepare_replay(self._declared(blocks), slots)
        name = routine.names.of(end, end.name)
        routine.add(f"{name}: do fl_item = 0, fl_job%capacity - 1", "  fl_r = fl_order(fl_item)")
        for number, block in zip(self.sites, prepared, strict=True):
            routine.add(f"  if (fl_log(fl_r)%site == {number}) then")
            routine.lines += routine.printed((block,), 2)
            routine.add("  end if")
        routine.add(f"end do {name}")

    def _describe(self) -> None:
        loop, operands = self.loop, list(self.operands.values())
        loop.operands, loop.stops = operands, self.stops.notes
        loop.reduces = any(operand.kept or (operand.private and operand.operation) for operand in operands)
        loop.needs_its_end = LAST in variables(*self.kernel.starts.values())
        loop.heap_arrays = [element_bytes(array.type) for array in self.heap_arrays]
        record = self.kernel.log.record_size(self.sites)
        loop.record = (8 if self.sites else 0) + sum(8 + element_bytes(of) * count for of, count in record.items())
        last = operands[-1] if operands else None
        value = -(-(last.size or 0) * last.element // 8) if last and last.passing == "value" else 0
        loop.words = last.value_word + value if last else len(LAUNCH_HEADER)
        loop.pointers = list(self._pointers())
        groups = ["shared", "sum"] if any(operand.grouped for operand in operands) else []
        loop.kernels = [*self.routines, *groups]
        if loop.words + len(loop.pointers) > PARAMETER_WORDS:
            raise refuse(f"a loop of {len(operands)} variables, which do not fit in one launch", self.kernel.loop.at)

    def _pointers(self) -> dict[str, str]:
        """Return the Fortran type of each device address that a launch passes, by its name."""
        pointers = dict.fromkeys(SERVICES, "integer(8)") | {"reals": "real(8)", "log": "type(fl_record)"}
        for variable, operand in self.operands.items():
            of, n = self.declarations.type_of(variable.type), operand.view + 1
            wanted = {
                f"data{n}": operand.passing in ("read", "written") and of,
                f"copies{n}": (operand.grouped or operand.kept or operand.private == "global") and of,
                f"rounds{n}": operand.kept and operand.private == "global" and "integer(4)",
                f"stamps{n}": operand.kept and "integer(8)",
            }
            pointers |= {name: spelt for name, spelt in wanted.items() if spelt}
        pointers |= {f"spare{n}": self.declarations.type_of(array.type) for n, array in enumerate(self.heap_arrays)}
        return pointers

    def _actual(self, variable: Variable, kernel: str) -> str:
        """Return the text that a GPU kernel passes for one argument of its routine."""
        if variable in self.heap_arrays:
            return f"fl_spare{self.heap_arrays.index(variable)}(fl_thread*fl_job%room)"
        stamped = self.kernel.stamped_by(variable)
        operand = self.operands[self.kernel.captures.unflattened(stamped or variable)]
        n = operand.view + 1
        if operand.private == "global":
            return f"fl_{'rounds' if stamped else 'copies'}{n}(fl_thread*fl_job%view{n}%count)"
        if operand.private and (kernel != "replay" or not operand.operation):
            return f"fl_{'own_rounds' if stamped else 'own'}{n}(0)"
        if operand.grouped:
            copy = f"fl_copies{n}(mod(fl_block(), fl_job%copies)*fl_job%view{n}%count)"
            return f"fl_shared{n}(0)" if kernel == "shared" else copy
        return {"value": f"fl_job%value{n}(0)", "bounds": f"fl_nothing{n}(0)"}.get(operand.passing, f"fl_data{n}(0)")

    def fortran(self) -> str:
        types = {operand.view: self.declarations.type_of(variable.type) for variable, operand in self.operands.items()}
        pointers = self._pointers()
        return render(
            "compiler/gpu/loop.f90",
            loop=self.loop,
            at=self.kernel.loop.at,
            header=LAUNCH_HEADER,
            services=SERVICES,
            pointers=pointers,
            types=types,
            declarations=self.declarations.lines,
            record=record_fields(self.kernel.log.record_size(self.sites)),
            routines=self.routines,
            actuals=lambda routine, kernel: [self._actual(dummy, kernel) for dummy in routine.arguments],
        )
