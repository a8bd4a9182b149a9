"""What Python needs for the procedure pointers with one interface: to call their targets, and to give them new ones."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from fortlane.abi.description import PointerInterface, Routine
from fortlane.compiler.bindings.calls.call_shim import bind_procedure, callable_name
from fortlane.compiler.bindings.calls.externals import CallbackInterface
from fortlane.compiler.bindings.calls.trampolines import add_address_shim, bind_trampoline
from fortlane.compiler.bindings.catalogue import TypeCatalogue, problem_of
from fortlane.compiler.bindings.shim import Shim
from fortlane.compiler.bindings.shim_modules import ShimModule, identifier
from fortlane.compiler.ir import Procedure, ProcedureAttr, Type
from fortlane.compiler.ir.characteristics import can_be_target
from fortlane.errors import UnsupportedError


class PointerBinder:
    """The shims of procedure pointers. `drivers` has the procedure that each symbol of a manifest entry calls."""

    def __init__(
        self, types: TypeCatalogue, module_of: Callable[[Procedure], ShimModule], drivers: Mapping[str, Procedure]
    ) -> None:
        self.types, self.module_of, self.drivers = types, module_of, drivers
        self._addresses: dict[Procedure, str] = {}

    def bind_all(self) -> dict[str, PointerInterface]:
        """Bind each interface that a shim has met, and those that these lead to."""
        bound: dict[str, PointerInterface] = {}
        while key := next((key for key in self.types.interfaces if key not in bound), None):
            bound[key] = self._bind(key, self.types.interfaces[key])
        for key, made in bound.items():
            declared, others = self.types.interfaces[key].interface, self.types.interfaces.items()
            made.alike = [other for other, of in others if other == key or (declared and can_be_target(declared, of))]
        return bound

    def _bind(self, key: str, of: Type) -> PointerInterface:
        fitting = {symbol: procedure for symbol, procedure in self.drivers.items() if can_be_target(procedure, of)}
        made = PointerInterface({symbol: self._address(procedure) for symbol, procedure in fitting.items()})
        if declared := of.interface:
            module = self.module_of(declared)
            made.call = bind_procedure(
                module, self.types, module.program.as_interface(declared), identifier("fl_call", key)
            )
            made.callback = self._callback(module, declared, key)
        return made

    def _callback(self, module: ShimModule, declared: Procedure, key: str) -> Routine:
        finished = len(module.procedures)
        try:
            interface = CallbackInterface(declared.signature, declared)
            return bind_trampoline(Shim(module, self.types), interface, declared, declared.name, key, keeps=True)
        except UnsupportedError as error:
            del module.procedures[finished:]
            return Routine(declared.name, problem=problem_of(error))

    def _address(self, procedure: Procedure) -> str:
        """Return the symbol of a shim that gives a procedure's address, or nothing if no shim can take that."""
        if procedure not in self._addresses:
            shim, symbol = Shim(self.module_of(procedure), self.types), ""
            name = callable_name(shim, procedure)
            if not name.startswith("fl_alias") and not procedure.has(ProcedureAttr.ELEMENTAL):
                symbol = identifier("fl_call_at", procedure.module, procedure.name)
                try:
                    add_address_shim(shim, symbol, name)
                except UnsupportedError:
                    symbol = ""
            self._addresses[procedure] = symbol
        return self._addresses[procedure]
