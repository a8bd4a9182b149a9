"""Python callables in place of procedure dummies. They follow a driver's rules."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, partial
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from fortlane.abi.description import Datum, Routine
from fortlane.abi.layouts import Request
from fortlane.abi.names import tag_of
from fortlane.errors import FortranError
from fortlane.runtime.calls.elements import element, vector
from fortlane.runtime.calls.signatures import outputs
from fortlane.runtime.data.codecs import codec, summary
from fortlane.runtime.data.fast_paths import add_view, number_rule
from fortlane.runtime.data.records import Types
from fortlane.runtime.frames import Frame, Slot
from fortlane.runtime.host.thunks import make_thunk
from fortlane.runtime.memory import Pin, SpareViews, contiguous, view
from fortlane.runtime.particles.layout import MakesContext


class FastInterface(NamedTuple):
    """What C needs to take the arguments of a callback, and to store its answer."""

    rules: bytes
    outputs: tuple[int, ...]
    needs_answer: bool
    needs_frame: bool

    @classmethod
    def of(cls, interface: Routine) -> FastInterface | None:
        """Return None unless it has only numbers, and arrays of them whose sizes do not depend on other arguments."""
        rules = []
        for datum in interface.slots:
            is_open = datum.any_rank or datum.unlimited or datum.element or datum.count is not None
            is_converted = datum.rank and (datum.returned or datum.base == "logical")
            if is_open or is_converted or datum.dynamic or not (rule := number_rule(datum, passed=datum.passed)):
                return None
            rules.append(bytes(rule))
        every = tuple(outputs(interface))
        needs_answer = any(not interface.slots[index].passed for index in every)
        return cls(b"".join(rules), every, needs_answer, any(datum.assumed_size for datum in interface.slots))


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
    others: Mapping[str, Any] = field(default_factory=dict)  # the call's callables, by the names of their dummies
    _views: SpareViews = field(default_factory=SpareViews, init=False)

    def serve_at(self, address: int, fast: FastInterface | None) -> None:
        """Do as `serve` does with the slots at `address`, and leave to C what it can take."""
        host, data = self.owner.types.library.host, self.interface.slots
        if not fast or self.owner.contexts:
            self.serve(list(Frame.read(address, len(data))))
        elif (arguments := host.callback_arguments(fast.rules, address, self._views)) is None:
            self.serve(given := list(Frame.read(address, len(data))))
            for index, (datum, slot) in enumerate(zip(data, given, strict=True)):
                if datum.rank and slot.address:
                    sized, dtype = self._sized(datum, slot, given), codec(datum.base, datum.kind).dtype
                    add_view(self._views, slot, view(sized, dtype, None, datum.written), index)
        else:
            answer = self.function(*arguments)
            has_answer = answer is not None or fast.needs_answer
            if has_answer and not host.store_answer(fast.rules, address, fast.outputs, answer):
                self._store(answer, list(Frame.read(address, len(data))), arguments)

    def serve(self, given: list[Slot]) -> None:
        """Call the function with the arguments in the slots `given`, and store what it returns."""
        types, data = self.owner.types, self.interface.slots
        slots = [self._sized(datum, slot, given) for datum, slot in zip(data, given, strict=True)]
        pins, arguments = [], []
        for datum, slot in zip(data, slots, strict=True):
            if datum.base == "procedure":
                arguments.append(self.others.get(datum.name))
            elif datum.passed:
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
        self._fast: dict[str, FastInterface | None] = {}  # by the symbols of the interfaces
        self.address_from = cache(self._ask_address)
        types.library.handlers[Request.CALLBACK] = self._serve

    def _serve(self, number: int, slots: int) -> None:
        if not (callback := self._by_number.get(number)):
            cause = "Fortran called a Python callback after the call that received it had returned."
            raise FortranError(cause, remedy="Pass the callback to the routine that uses it.")
        if (symbol := callback.interface.symbol) not in self._fast:
            self._fast[symbol] = FastInterface.of(callback.interface)
        fast = self._fast[symbol]
        if callback.index < 0 and self.frame and (not fast or fast.needs_frame):
            callback = replace(callback, frame=self.frame)  # it is the target of a pointer, which belongs to no call
        callback.serve_at(slots, fast)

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
