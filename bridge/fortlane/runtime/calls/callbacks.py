"""Python callables in place of procedure dummies. They follow a driver's rules."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from types import MethodType
from typing import Any

import numpy as np

from fortlane.abi.description import Datum, Routine
from fortlane.abi.layouts import Request
from fortlane.abi.names import tag_of
from fortlane.errors import FortranError
from fortlane.runtime.calls.elements import element, vector
from fortlane.runtime.calls.signatures import outputs
from fortlane.runtime.data.codecs import summary
from fortlane.runtime.data.records import Types
from fortlane.runtime.frames import Frame, Slot
from fortlane.runtime.host.thunks import make_thunk
from fortlane.runtime.memory import Pin, contiguous, view
from fortlane.runtime.particles.layout import MakesContext


@dataclass
class Callback:
    """A Python `function` with a Fortran `interface`. It is slot `index` of the call `frame`, which gives sizes."""

    owner: Callbacks
    interface: Routine
    function: Callable[..., Any]
    what: str
    frame: Frame
    index: int
    must_answer: bool = False

    def serve(self, given: list[Slot]) -> None:
        """Call the function with the arguments in the slots `given`, and store what it returns."""
        types, data = self.owner.types, self.interface.slots
        slots = [self._sized(datum, slot, given) for datum, slot in zip(data, given, strict=True)]
        pins, arguments = [], []
        for datum, slot in zip(data, slots, strict=True):
            if datum.passed:
                is_view = slot.address and (datum.rank or datum.type or datum.element or datum.unlimited)
                block = Pin(types.library, slot.address) if is_view else None
                pins += [block] if block else []
                arguments.append(self._read(datum, slot, block) if slot.address else None)
        try:
            with ExitStack() as watched:
                for context in self.owner.contexts:
                    watched.enter_context(context())
                self._store(self.function(*arguments), slots, arguments)
        finally:
            for block in pins:
                block.expired = True

    def _read(self, datum: Datum, slot: Slot, block: Pin | None) -> Any:
        accessor = self.owner.types.accessor
        if datum.any_rank and not slot.shape and datum.written:  # an array of rank 0 can be written
            one: Any = accessor(datum).read(slot._replace(shape=(1,), strides=(slot.length,)), block)
            return one.reshape(()) if isinstance(one, np.ndarray) else one[0]
        shown = datum if bool(slot.shape) == bool(datum.rank) else replace(datum, rank=len(slot.shape))
        value = accessor(shown).read(slot, block, datum.written)
        if not (datum.element and block):
            return value
        return (vector if datum.rank else element)(value, partial(self._vector, datum, slot, block))

    def _vector(self, datum: Datum, first: Slot, block: Pin, shape: tuple[int, ...]) -> Any:
        if block.expired:
            raise ValueError(f"this element was passed to {self.what}, which has returned since.")
        for array, end in self._arrays():
            room = end - first.address
            if array.address <= first.address and 0 < room < first.length * math.prod(shape):
                raise ValueError(f"the shape {shape} needs more than the {room // first.length} elements from here on.")
        slot = contiguous(first.address, first.length, shape)
        return self.owner.types.accessor(replace(datum, rank=len(shape))).read(slot, block, datum.written)

    def _arrays(self) -> list[tuple[Slot, int]]:
        """Return the driver's array arguments, each with the address of its end."""
        arrays = (array for index, array in enumerate(self.frame) if array.shape and index != self.index)
        return [(array, array.address + array.length * math.prod(array.shape)) for array in arrays]

    def _sized(self, datum: Datum, slot: Slot, given: list[Slot]) -> Slot:
        if not datum.assumed_size or not slot.address:
            return slot
        arrays = self._arrays()
        shapes = [array.shape for array, _ in arrays if datum.whole and array.address == slot.address]
        shapes += [self.frame[self.index].shape[slice(*datum.extents)]] if datum.extents else []
        if datum.count is not None and (datum.element or not shapes):
            ends = (end for array, end in arrays if array.address <= slot.address < end)
            count = view(given[datum.count], np.dtype(f"i{given[datum.count].length}"), None).item()
            shapes = [(min([count, *((end - slot.address) // max(slot.length, 1) for end in ends)]),)]
        if shapes:
            return contiguous(slot.address, slot.length, tuple(max(extent, 0) for extent in shapes[0]))
        for array, end in arrays:
            if array.address <= slot.address < max(end, array.address + 1):
                return slot._replace(shape=(*slot.shape[:-1], (end - slot.address) // max(slot.strides[-1], 1)))
        if datum.element:
            return Slot(slot.address, slot.length)
        cause = f"the size of `{datum.name}`, which Fortran passes to {self.what}, is not known."
        raise FortranError(cause, remedy="Declare the array's shape, in the routine or in an interface.")

    def _store(self, answer: Any, slots: list[Slot], arguments: list[Any]) -> None:
        data = self.interface.slots
        every = outputs(self.interface)
        # Scalars that were passed in keep their values unless they come back.
        needed = [index for index in every if self.must_answer or not data[index].passed]
        if not every or (answer is None and not needed):
            return
        is_many = isinstance(answer, tuple) and len(every) > 1
        answers = answer if is_many else (answer,)
        indices = every if len(answers) == len(every) else needed
        if len(answers) != len(indices) or answer is None:
            names = ", ".join(data[index].name for index in every)
            found = f"{len(answers)} values" if is_many else summary(answer)
            raise TypeError(f"{self.what} must return ({names}), and it returned {found}.")
        for index, value in zip(indices, answers, strict=True):
            datum, what = data[index], f"`{data[index].name}`, as returned by {self.what},"
            # An element that comes back as it went must not undo a write through its array.
            if slots[index].address and not (datum.element and value is arguments[index]):
                accessor = self.owner.types.accessor(datum)
                accessor.write(slots[index], accessor.accept(value, what), what)


class Callbacks:
    """The callables that the Fortran of one load may call now, by the numbers that its trampolines give."""

    def __init__(self, types: Types) -> None:
        self.types = types
        self.contexts: list[MakesContext] = []  # in which each callback runs; they show it the containers in use
        self.frame: Frame | None = None  # of the innermost call that went through Python
        self._by_number: dict[int, Callback] = {}
        self._thunks: dict[
            tuple[str, object], tuple[int, int]
        ] = {}  # an address and a number, by trampoline and callable
        self._functions: dict[int, Callable[..., Any]] = {}  # by the addresses of their thunks
        self.address_from = cache(self._ask_address)
        types.library.handlers[Request.CALLBACK] = self._serve

    def _serve(self, number: int, slots: int) -> None:
        if not (callback := self._by_number.get(number)):
            cause = "Fortran called a Python callback after the call that received it had returned."
            raise FortranError(cause, remedy="Pass the callback to the routine that uses it.")
        if callback.index < 0 and self.frame:  # the target of a pointer, which belongs to no call
            callback = replace(callback, frame=self.frame)
        callback.serve(list(Frame.read(slots, len(callback.interface.slots))))

    def register(self, callback: Callback, call: ExitStack) -> None:
        """Let Fortran call `callback` until `call` ends, or from now on if the kernel may keep it."""
        if not callable(callback.function):
            raise TypeError(f"{callback.what} must be callable, not {summary(callback.function)}.")
        if callback.interface.keeps:
            callback.frame.set_tag(callback.index, self.keep(callback))
            return
        table, number = self._by_number, tag_of(callback.interface.symbol)
        outer = table.get(number)
        call.callback(lambda: table.pop(number) if outer is None else table.update({number: outer}))
        table[number] = callback
        callback.frame.set_tag(callback.index, 1)

    def keep(self, callback: Callback) -> int:
        """Return an address at which Fortran can call `callback` from now on. Equal callables share one."""
        library, function, symbol = self.types.library, callback.function, callback.interface.symbol
        key = symbol, function if isinstance(function, MethodType) else id(function)
        with library:
            if key not in self._thunks:
                self._thunks[key] = make_thunk(library.symbol("fortlane_choose"), self.address_from(symbol))
                library.flags.calls_back = True
                # Only a call through Python records the sizes of its arrays.
                library.flags.watchers += callback.index < 0 and any(d.assumed_size for d in callback.interface.slots)
            address, number = self._thunks[key]
            self._by_number[number], self._functions[address] = callback, function
        return address

    def function_at(self, address: int) -> Callable[..., Any] | None:
        """Return the callable that `keep` has given this address to, if any."""
        return self._functions.get(address)

    def _ask_address(self, symbol: str) -> int:
        frame = Frame.of([Slot()])
        self.types.library.call(self.types.library.symbol(symbol), frame.address)
        return frame[0].address
