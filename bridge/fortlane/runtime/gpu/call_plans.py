"""The plan of a call: its frame and its loops' plans, which serve each later call with the same data.

Fortran still runs its own code and checks. Only the conversion of arguments and the placing of data are skipped.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Hashable
from typing import Any
from weakref import ref

import numpy as np

from fortlane.runtime.calls.arguments import CallArgument
from fortlane.runtime.calls.caller import Caller
from fortlane.runtime.data.codecs import codec
from fortlane.runtime.data.records import Objects, Record
from fortlane.runtime.frames import SLOT_BYTES, Frame
from fortlane.runtime.gpu.call_memory import GpuCall
from fortlane.runtime.gpu.loops import LoopPlan
from fortlane.runtime.particles.container import Particles

# NumPy stores a number of these types in a dummy of these dtypes as the dummy's codec would, or raises OverflowError.
_STORED_AS_IT_IS = {float: "d", np.float64: "d", int: "ild", np.int64: "l", np.int32: "il", bool: "?"}
_NUMBERS = frozenset({*_STORED_AS_IT_IS, complex, np.float32, np.complex128, np.bool_})


def key_of(given: dict[int, Any]) -> tuple[Hashable, ...]:
    """Return what the arguments must share with those of a plan. Numbers may differ, since the plan stores them."""
    key: list[Any] = [*given]
    for value in given.values():
        if (kind := type(value)) in _NUMBERS:
            key.append(kind)
        elif kind is np.ndarray:
            key += id(value), value.shape
        elif kind is Particles:
            key += id(value), id(value._storage.buffer)  # another one once its length has changed
        elif interface := not isinstance(value, Objects) and getattr(value, "__cuda_array_interface__", None):
            key += interface["data"], interface["typestr"], tuple(interface["shape"])
            key += interface.get("stream"), tuple(interface.get("strides") or ())
        else:
            key.append(id(value))
    return tuple(key)


class CallPlan:
    """What has been worked out for a `call`. `loops` has its loops' plans, by number and address of the request."""

    def __init__(self, call: GpuCall) -> None:
        self.call, self.version = call, 0
        self.loops: dict[tuple[int, int], LoopPlan] = {}

    def keep(self, caller: Caller, given: dict[int, Any], forget: Callable[[object], object]) -> bool:
        """Prepare for later calls, if they can be told from their keys. `forget` is called when an argument is gone.

        The plan then holds no argument, so it keeps nothing alive.
        """
        call, arguments = self.call, self.call.arguments
        is_whole = len(arguments) == len(caller.routine.slots)  # so it takes no callback
        if not is_whole or not all(self._is_steady(argument, given.get(slot)) for slot, argument in arguments.items()):
            return False
        scalars = {slot: a.stored for slot, a in arguments.items() if a.stored is not None and not a.datum.rank}
        numbers = (slot for slot in scalars if type(given.get(slot)) in _NUMBERS)
        self._numbers = [(slot, scalars[slot], _converter(arguments[slot], given[slot])) for slot in numbers]
        self._blank = [stored for slot, stored in scalars.items() if not arguments[slot].datum.passed]
        self._results = [(scalars[slot], arguments[slot].datum) for slot in caller.outputs]
        self._frame = Frame.of([arguments[slot].slot for slot in range(len(arguments))])
        self._slots = (ctypes.c_char * (SLOT_BYTES * len(arguments))).from_address(self._frame.address)
        self._first_slots = self._slots.raw
        objects = [value for value in given.values() if isinstance(value, np.ndarray | Particles | Objects)]
        objects += [call.container.buffer] if call.container else []
        self._watched = [ref(value, forget) for value in objects]
        self._container = ref(call.container) if call.container else lambda: None
        call.arguments = {}
        return True

    def _is_steady(self, argument: CallArgument, value: object) -> bool:
        """Return whether Fortran got a number, or the argument itself and no copy that its caller can change."""
        call, datum = self.call, argument.datum
        if datum.handed_over or datum.dynamic or datum.kept or argument.copy_back:
            return False
        if datum.base == "particles":
            return call.container is not None and isinstance(value, Particles) and value._storage is call.container
        if value is None and datum.passed:
            return not datum.returned
        if datum.rank:
            span = call.span_at(argument.slot.address)
            is_foreign = not datum.type and any(other.stand_in is argument.stored for other in call.foreign)
            return span is not None and (span.is_direct or is_foreign) and not span.is_touched
        if datum.type:  # only in a resident block does the session hear of all calls that may free an object
            return isinstance(value, Record) and call.keeps_data and not datum.returned
        return datum.base != "character" and datum.kind <= 8 and (type(value) in _NUMBERS or not datum.passed)

    def frame_for(self, given: dict[int, Any]) -> int:
        """Return the address of the frame, with these numbers in it, or 0 if one does not fit."""
        try:
            for slot, stored, convert in self._numbers:
                stored[()] = convert(given[slot]) if convert else given[slot]
        except OverflowError:
            return 0
        for stored in self._blank:
            stored[()] = 0
        self._slots.raw = self._first_slots  # a shim may have changed the extents
        self.call.container = self._container()
        return self._frame.address

    def results(self, caller: Caller) -> Any:
        if not self._results:
            return None
        values = [codec(datum.base, datum.kind).scalar(stored) for stored, datum in self._results]
        return caller.results(*values) if values[1:] else values[0]


def _converter(argument: CallArgument, value: object) -> Callable[[Any], object] | None:
    coder, what = codec(argument.datum.base, argument.datum.kind), argument.what
    letter = "?" if argument.datum.base == "logical" else coder.dtype.char
    if letter in _STORED_AS_IT_IS.get(type(value), ""):
        return None
    return lambda number: coder.encode(coder.accept(number, what), None, what)
