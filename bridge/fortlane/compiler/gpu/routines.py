"""The printers of the CPU back ends, changed in the few things that device code spells differently."""

from __future__ import annotations

from collections.abc import Iterator

from fortlane.compiler.fortran_text.declarations import Declarations
from fortlane.compiler.fortran_text.routines import KernelRoutine
from fortlane.compiler.fortran_text.statements import StatementPrinter
from fortlane.compiler.gpu.arithmetic import with_powers_folded
from fortlane.compiler.gpu.given import GIVEN, ROUND
from fortlane.compiler.gpu.limits import element_bytes
from fortlane.compiler.gpu.operands import LOCAL_BYTES
from fortlane.compiler.ir import Atomic, Body, Defer, Expr, Stmt, Variable
from fortlane.compiler.ir.shapes import constant_size, descriptor_words
from fortlane.compiler.ir.walk import substitute
from fortlane.compiler.scalarise.outline.scatters import CHUNK


def is_on_heap(variable: Variable) -> bool:
    """Return whether a scratch array gets its memory from the launch, and not from the thread's stack."""
    size = constant_size(variable)
    return variable.is_scratch and (size is None or size * element_bytes(variable.type) > LOCAL_BYTES)


class DeviceDeclarations(Declarations):
    """The declarations of a device module."""

    def _value(self, initial: Expr) -> Expr:
        return with_powers_folded(initial)

    def _component(self, component: Variable) -> str:
        """Declare only room for a descriptor. flang's are not gfortran's, and device code never follows one."""
        if words := descriptor_words(component):
            return f"integer(8) :: {component.name}({words})"
        return super()._component(component)


class _DevicePrinter(StatementPrinter):
    def _fragments(self, stmt: Stmt) -> Iterator[str | Body]:
        if isinstance(stmt, Atomic):
            yield f"call {self.text(stmt.value)}"
        else:
            yield from super()._fragments(stmt)


class DeviceRoutine(KernelRoutine):
    """A routine of device code, whose views are components of the launch's block."""

    def view(self, variable: Variable) -> str:
        return f"fl_job%view{self.views.number(self.views.kernel.stamped_by(variable) or variable)}"

    def prepare(self, body: Body, logged: tuple[Variable, ...] = ()) -> Body:
        return super().prepare(substitute(body, {CHUNK: ROUND.root}), (*logged, *GIVEN))

    def _local(self, variable: Variable) -> None:
        if not is_on_heap(variable):
            return super()._local(variable)
        shape = self._own_shape(variable)
        self.arguments.append(variable)
        return self.declarations.append(f"{self.module.type_of(variable.type)} :: {self.names(variable)}{shape}")

    def printed(self, body: Body, depth: int = 0) -> list[str]:
        return list(_DevicePrinter(self.names, self._record).lines(body, depth))

    def _record(self, stmt: Defer, values: list[str]) -> list[str]:
        """Return the lines that log a record. A full log still counts, so the host knows the room for a new attempt."""
        return [
            "fl_r = fl_ticket(fl_status)",
            "if (fl_r < fl_job%capacity) then",
            "  fl_keys(fl_r) = fl_item",
            *(f"  {line}" for line in self._stores(stmt, values, "fl_log(fl_r)")),
            "end if",
        ]
