"""Python callables in place of procedure dummies. They follow a driver's rules."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fortlane.abi.description import Datum, Routine
from fortlane.abi.names import tag_of
from fortlane.errors import FortranError
from fortlane.runtime.calls.elements import element
from fortlane.runtime.calls.signatures import outputs
from fortlane.runtime.data import values
from fortlane.runtime.data.codecs import summary
from fortlane.runtime.frames import Frame, Slot
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.memory import Block, contiguous


@dataclass
class Callback:
    """It is slot `index` of the call `frame`, which tells the sizes that Fortran does not."""

    library: Library
    interface: Routine
    function: Callable[..., Any]
    what: str
    frame: Frame
    index: int
    must_answer: bool = False

    def __call__(self, address: int) -> None:
        self.serve(list(Frame.read(address, len(self.interface.slots))))

    def serve(self, given: list[Slot]) -> None:
        library, data = self.library, self.interface.slots
        slots = [self._sized(datum, slot) for datum, slot in zip(data, given, strict=True)]
        lent, arguments = [], []
        for datum, slot in zip(data, slots, strict=True):
            if datum.passed:
                block = (
                    Block(library, slot.address)
                    if slot.address and (datum.rank or datum.type or datum.element)
                    else None
                )
                lent += [block] if block else []
                arguments.append(values.read(library, datum, slot, block, datum.written) if slot.address else None)
                if datum.element and block:
                    arguments[-1] = element(arguments[-1], partial(self._vector, datum, slot, block))
        try:
            with ExitStack() as watched:
                for shown in library.in_rows:
                    watched.enter_context(shown())
                self._store(self.function(*arguments), slots, arguments)
        finally:
            for block in lent:
                block.expired = True

    def _vector(self, datum: Datum, first: Slot, block: Block, shape: tuple[int, ...]) -> Any:
        if block.expired:
            raise ValueError(f"this element was passed to {self.what}, which has returned since.")
        for array in (array for index, array in enumerate(self.frame) if array.shape and index != self.index):
            room = array.address + array.length * math.prod(array.shape) - first.address
            if array.address <= first.address and 0 < room < first.length * math.prod(shape):
                raise ValueError(f"the shape {shape} needs more than the {room // first.length} elements from here on.")
        slot = contiguous(first.address, first.length, shape)
        return values.read(self.library, replace(datum, rank=len(shape)), slot, block, datum.written)

    def _sized(self, datum: Datum, slot: Slot) -> Slot:
        if not datum.assumed_size or not slot.address:
            return slot
        arrays = [array for index, array in enumerate(self.frame) if array.shape and index != self.index]
        shapes = [array.shape for array in arrays if datum.whole and array.address == slot.address]
        shapes += [self.frame[self.index].shape[slice(*datum.extents)]] if datum.extents else []
        if shapes:
            return contiguous(slot.address, slot.length, tuple(max(extent, 0) for extent in shapes[0]))
        for array in arrays:
            end = array.address + array.length * math.prod(array.shape)
            if array.address <= slot.address < max(end, array.address + 1):
                return slot._replace(shape=(*slot.shape[:-1], (end - slot.address) // max(slot.strides[-1], 1)))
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
                values.write(self.library, datum, slots[index], values.accept(self.library, datum, value, what), what)


def lend(callback: Callback, call: ExitStack) -> None:
    """Let Fortran call it until `call` ends, or from now on if the kernel may keep it."""
    if not callable(callback.function):
        raise TypeError(f"{callback.what} must be callable, not {summary(callback.function)}.")
    number = first = tag_of(callback.interface.symbol)
    callbacks = callback.library.callbacks
    if callback.interface.keeps:
        callback.library.flags.calls_back = True
        number = _vacancy(callback.library, first, callback.interface.keeps, callback.function, callback.what)
    else:
        outer = callbacks.get(number)
        call.callback(lambda: callbacks.pop(number) if outer is None else callbacks.update({number: outer}))
    callbacks[number] = callback
    callback.frame.set_tag(callback.index, number - first + 1)


def _vacancy(library: Library, first: int, count: int, function: object, what: str) -> int:
    for number in range(first, first + count):
        held = library.callbacks.get(number)
        if held is None or (isinstance(held, Callback) and held.function == function):
            return number
    remedy = "Pass one callable that looks up what to do."
    raise ValueError(f"Fortran keeps a pointer to {what}, so it takes at most {count} different callables. {remedy}")
