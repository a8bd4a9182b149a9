"""Procedure pointers as values: Python calls their targets, and points them at drivers and at its own callables."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

from fortlane.abi.description import Callee, Datum, PointerInterface, Problem, Routine
from fortlane.runtime.calls.callbacks import Callback
from fortlane.runtime.calls.dispatch import Dispatcher
from fortlane.runtime.calls.drivers import Driver, binder_of
from fortlane.runtime.data.codecs import summary
from fortlane.runtime.frames import Frame

REMEDY = "Declare it as `procedure(name_of_an_interface), pointer`."


class Pointers:
    """The procedure pointers of the load that `dispatcher` belongs to."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.library, self.callbacks = dispatcher.load.library, dispatcher.load.callbacks
        self.interfaces = self.library.description.interfaces
        self._unbound = cache(lambda *pointer: Driver(dispatcher, self._callee(*pointer)))
        self.binder = cache(binder_of)

    @cached_property
    def _listed(self) -> dict[str, tuple[Callee, Routine]]:
        """The routines of the manifest, by symbol."""
        return {r.symbol: (callee, r) for callee in self.library.description.drivers for r in callee.routines}

    def _address(self, interface: PointerInterface, symbol: str) -> int:
        """Return the address of the procedure behind a driver, or 0 if only the driver can call it."""
        shim = interface.targets[symbol]
        return self.callbacks.address_from(shim) if shim else 0

    def _listed_at(self, interface: PointerInterface, address: int) -> list[tuple[Callee, Routine]]:
        return [self._listed[symbol] for symbol in interface.targets if self._address(interface, symbol) == address]

    def _callee(self, key: str, name: str, receiver: str, address: int) -> Callee:
        interface = self.interfaces[key]
        if call := interface.call:
            slots = [replace(datum, target=address) if datum.target else datum for datum in call.slots]
            return Callee(name, [replace(call, slots=slots, receiver=receiver)])
        if listed := self._listed_at(interface, address):
            return Callee(name, [listed[0][1]])
        cause = "it has no interface, and its target is not in the manifest."
        return Callee(name, [Routine(name, problem=Problem(cause, remedy=REMEDY))])

    def pointer(self, datum: Datum, address: int, owner: object = None) -> ProcedurePointer:
        """Return the value of the pointer `datum`. If it is a component, it may pass its `owner` on."""
        receiver = datum.receiver if owner is not None else ""
        made = ProcedurePointer.__new__(ProcedurePointer)
        shared = self._unbound(datum.interface, datum.name, receiver, address)
        vars(made).update(vars(shared), _shared=shared)
        vars(made).update(_pointers=self, _key=datum.interface, _address=address, _receiver=owner if receiver else None)
        return made

    def address(self, datum: Datum, value: Any, what: str) -> int:
        """Return the address that the pointer `datum` must get to stand for `value`. `what` names it in messages."""
        interface = self.interfaces[datum.interface]
        if value is None:
            return 0
        if not callable(value):
            raise TypeError(f"{what} must be callable or None, not {summary(value)}.")
        if isinstance(value, ProcedurePointer) and value._pointers is self:
            if datum.interface not in self.interfaces[value._key].alike:
                raise TypeError(f"{what} has another interface than `{value.__name__}`.")
            return value._address
        if symbols := self._symbols(value):
            if not (fitting := [symbol for symbol in symbols if symbol in interface.targets]):
                raise TypeError(f"{what} cannot point at `{value.__name__}`, {self._difference(interface, symbols)}")
            # An op keeps its settings only through its driver.
            if not value._callee.is_op and (address := self._address(interface, fitting[0])):
                return address
        if interface.callback is None:
            raise TypeError(f"{what} has no interface, so it takes only a public ROUTINE of the manifest. {REMEDY}")
        if interface.callback.problem:
            raise interface.callback.problem.error(f"A Python callable for {what}")
        return self.callbacks.keep(Callback(self.callbacks, interface.callback, value, what, Frame.of([]), -1))

    def _symbols(self, value: Any) -> list[str]:
        """Return the symbols of the routines of `value`, if that is a driver of this load's manifest."""
        if getattr(value, "_library", None) is not self.library or not hasattr(value, "_callee"):
            return []
        return [routine.symbol for routine in value._callee.routines if routine.symbol in self._listed]

    def _difference(self, interface: PointerInterface, symbols: list[str]) -> str:
        if interface.call is None:
            return f"which is of another type or needs an interface. {REMEDY}"
        routines = [("it needs", interface.call), *(("that has", self._listed[symbol][1]) for symbol in symbols)]
        lines = (f"\n    {who} ({'; '.join(d.declaration for d in r.slots if not d.target)})" for who, r in routines)
        return f"whose interface differs:{''.join(lines)}\nA lambda that calls it would convert the arguments."

    def stands_for(self, pointer: ProcedurePointer, value: Callable[..., Any]) -> bool:
        """Return whether `value`, a driver or a Python callable, is the target of `pointer`."""
        listed = self._listed_at(self.interfaces[pointer._key], pointer._address)
        is_listed = any(routine.symbol in self._symbols(value) for _, routine in listed)
        return is_listed or bool(self.callbacks.function_at(pointer._address) == value)


class ProcedurePointer(Driver):
    """What a procedure pointer pointed at when it was read. It is equal to the driver or callable that it calls."""

    _pointers: Pointers
    _key: str
    _address: int
    _shared: Driver  # of all values of this pointer that have this target
    __doc__ = vars(Driver)["__doc__"]  # that of its interface

    @cached_property
    def _entry(self) -> Driver:
        return self._pointers.binder(self._shared)(self._receiver)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run the target, and pass it the pointer's object unless the pointer is `nopass`.

        Args:
            *args: The other positional arguments, as a `Driver` takes them.
            **kwargs: The keyword arguments, as a `Driver` takes them.

        Returns:
            What a driver of the target returns. It also raises what that raises.
        """
        return self._entry(*args, **kwargs)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, ProcedurePointer):
            return self._address == other._address
        return callable(other) and self._pointers.stands_for(self, other)

    def __hash__(self) -> int:
        return hash(self._address)

    def __repr__(self) -> str:
        pointers = self._pointers
        listed = [routine.origin for _, routine in pointers._listed_at(pointers.interfaces[self._key], self._address)]
        function = pointers.callbacks.function_at(self._address)
        target = listed[0] if listed else repr(function) if function else f"{self._address:#x}"
        return f"<procedure pointer {self.__name__}{self.__signature__} => {target}>"
