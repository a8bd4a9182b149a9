"""The printers of the CPU back ends, with the few things that a device spells otherwise."""

from __future__ import annotations

from collections.abc import Iterator

from fortlane.compiler.fortran_text.declarations import Declarations
from fortlane.compiler.fortran_text.routines import Routine, slot_names
from fortlane.compiler.fortran_text.statements import SharedCall, StatementPrinter
from fortlane.compiler.gpu.arithmetic import with_powers_folded
from fortlane.compiler.gpu.given import GIVEN, ROUND
from fortlane.compiler.gpu.limits import element_bytes
from fortlane.compiler.gpu.operands import LOCAL_BYTES
from fortlane.compiler.ir import Atomic, Body, Defer, Expr, Stmt, Variable
from fortlane.compiler.ir.shapes import constant_size, descriptor_words
from fortlane.compiler.ir.walk import substitute
from fortlane.compiler.scalarise.outline.scatters import CHUNK


def is_spare(variable: Variable) -> bool:
    """Whether a scratch array gets its memory from the launch, and not from the thread's stack."""
    size = constant_size(variable)
    return variable.is_scratch and (size is None or size * element_bytes(variable.type) > LOCAL_BYTES)


class DeviceDeclarations(Declarations):
    def _value(self, initial: Expr) -> Expr:
        return with_powers_folded(initial)

    def _component(self, component: Variable) -> str:
        """flang's descriptors are not gfortran's. Device code never follows one, so it only keeps the room."""
        if words := descriptor_words(component):
            return f"integer(8) :: {component.name}({words})"
        return super()._component(component)


class _Printer(StatementPrinter):
    def _pieces(self, stmt: Stmt) -> Iterator[str | Body]:
        if isinstance(stmt, Atomic):
            yield f"call {self.text(stmt.value)}"
        else:
            yield from super()._pieces(stmt)


class DeviceRoutine(Routine):
    """Its views are components of the launch's block."""

    def view(self, variable: Variable) -> str:
        behind = next(
            (other_variable for other_variable, stamps in self.views.kernel.stamps.items() if stamps is variable),
            variable,
        )
        return f"fl_job%view{self.views.number(behind)}"

    def prepare(self, body: Body, logged: tuple[Variable, ...] = ()) -> Body:
        return super().prepare(substitute(body, {CHUNK: ROUND.root}), (*logged, *GIVEN))

    def _local(self, variable: Variable) -> None:
        if not is_spare(variable):
            return super()._local(variable)
        shape = self._own_shape(variable)
        self.arguments.append(variable)
        return self.declarations.append(f"{self.module.type_of(variable.type)} :: {self.names(variable)}{shape}")

    def printed(self, body: Body, depth: int = 0, shared: SharedCall | None = None) -> list[str]:
        return list(_Printer(self.names, self._record).lines(body, depth))

    def _record(self, stmt: Defer, values: list[str]) -> list[str]:
        """A full log still counts, so that the host knows how much room the next attempt needs."""
        places = slot_names(self.views.kernel.log.slots[stmt.site - 1])
        fields = {"site": str(stmt.site), **dict(zip(places, values, strict=True))}
        return [
            "fl_r = fl_ticket(fl_status)",
            "if (fl_r < fl_job%capacity) then",
            "  fl_keys(fl_r) = fl_item",
            *(f"  fl_log(fl_r)%{place} = {value}" for place, value in fields.items()),
            "end if",
        ]
