"""One call of one shim: bind the arguments, convert them, run it, and collect what it returns."""

from __future__ import annotations

import sys
from collections import namedtuple
from contextlib import ExitStack, nullcontext
from functools import cache, cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np

from fortlane.abi.description import Routine
from fortlane.abi.layouts import Status
from fortlane.abi.names import python_name
from fortlane.errors import did_you_mean
from fortlane.runtime.calls.arguments import CallArgument, DeviceSession
from fortlane.runtime.calls.callbacks import Callback
from fortlane.runtime.calls.load import Load
from fortlane.runtime.calls.signatures import inputs, outputs, signature
from fortlane.runtime.frames import Frame, Slot
from fortlane.runtime.host.signals import interruptible
from fortlane.runtime.library.failures import ArgumentMismatch
from fortlane.runtime.memory import Array, base_of

OVERLAP_EFFORT = 10_000  # past this, strided arrays with interleaved bounds count as overlapping


def may_overlap(one: Array, other: Array) -> bool:
    return bool(np.may_share_memory(one, other, OVERLAP_EFFORT))  # type: ignore[arg-type, unused-ignore]


@cache
def _result_class(name: str, fields: tuple[str, ...]) -> Any:
    def reduce(result: tuple[Any, ...]) -> tuple[object, ...]:
        return _result, (name, fields, tuple(result))

    return type(name, (namedtuple(name, fields, rename=True),), {"__slots__": (), "__reduce__": reduce})


def _result(name: str, fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return _result_class(name, fields)(*values)


class Caller:
    """The calls of `routine`, under the Python name `name`. An op looks for overlaps with module data itself."""

    def __init__(self, load: Load, routine: Routine, name: str, is_op: bool = False) -> None:
        self.load, self.library, self.routine, self.name = load, load.library, routine, name
        self.names = [sys.intern(python_name(datum.name)) for datum in routine.slots]
        self.labels = [f"argument `{dummy}` of {name}()" for dummy in self.names]
        self.receiver = next((i for i, datum in enumerate(routine.slots) if datum.name == routine.receiver), None)
        self.positions = {self.names[index]: index for index in inputs(routine)}
        self.outputs = outputs(routine)
        self.open_slots = [index for index, datum in enumerate(routine.slots) if datum.unlimited or datum.any_rank]
        self.is_op = is_op
        self._footprint = None if is_op else routine.footprint

    def aliases(self, slot: int) -> list[str]:
        """Return the module variables that the array at `slot` must not be, since the compiler assumes it is not."""
        datum, footprint = self.routine.slots[slot], self._footprint
        if not footprint or not datum.rank or datum.dynamic:
            return []
        return [name for name in footprint.writes + footprint.reads * datum.written if "::" in name]

    @cached_property
    def shim(self) -> int:
        return int(self.library.symbol(self.routine.symbol))

    @cached_property
    def results(self) -> Any:
        """The class of the tuple that it returns."""
        return _result_class(f"{self.name}_result", tuple(self.names[index] for index in self.outputs))

    def bind(self, receiver: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[int, Any]:
        """Return the values of `args` and `kwargs` by slot, with the `receiver` of a method."""
        if self.routine.problem:
            raise self.routine.problem.error(f"{self.name}()")
        if len(args) > len(self.positions):
            raise self._misuse(f"takes at most {len(self.positions)} arguments, and got {len(args)}")
        given = dict(zip(self.positions.values(), args, strict=False))
        for name, value in kwargs.items():
            if name not in self.positions:
                hint = "It is returned, not passed." if name in self.names else did_you_mean(name, self.positions)
                raise self._misuse(f"has no argument `{name}`", hint)
            if self.positions[name] in given:
                raise self._misuse(f"got `{name}` twice")
            given[self.positions[name]] = value
        for name, index in self.positions.items():
            if index not in given and not self.routine.slots[index].optional:
                raise self._misuse(f"needs the argument `{name}`")
        return given if self.receiver is None else {self.receiver: receiver, **given}

    def _misuse(self, cause: str, hint: str = "") -> TypeError:
        return TypeError(f"{self.name}{signature(self.routine)} {cause}. {hint}".strip())

    def call(
        self, given: dict[int, Any], options: int, unlocked: bool = False, session: DeviceSession | None = None
    ) -> Any:
        """Call it with the values `given` by slot and the Settings at `options`, and return its results.

        An `unlocked` call does not take the library's lock. A call that goes through a GPU `session` names that.
        """
        lengths: dict[int, int] = {}
        with nullcontext() if unlocked else self.library:
            while True:
                try:
                    return self._attempt(given, lengths, options, unlocked, session)
                except ArgumentMismatch as mismatch:
                    if mismatch.status == Status.SHAPE:
                        raise self._wrong_shape(mismatch, given[mismatch.argument]) from None
                    lengths[mismatch.argument] = mismatch.needed[0]

    def _attempt(
        self,
        given: dict[int, Any],
        lengths: dict[int, int],
        options: int,
        unlocked: bool,
        session: DeviceSession | None,
    ) -> Any:
        load, callbacks, data = self.load, self.load.callbacks, self.routine.slots
        arguments = {
            index: CallArgument(load, datum, self.labels[index], given.get(index), lengths.get(index), session)
            for index, datum in enumerate(data)
            if not datum.callback
        }
        self._check_overlap(arguments)
        frame = Frame.of([arguments[index].slot if index in arguments else Slot() for index in range(len(data))])
        with ExitStack() as call:
            for index, datum in enumerate(data):
                if not datum.callback:
                    arguments[index].enter(call)
                elif given.get(index) is not None or not datum.optional:
                    callback = Callback(callbacks, datum.callback, given[index], self.labels[index], frame, index)
                    callback.others = {other.name: given.get(n) for n, other in enumerate(data) if other.callback}
                    callbacks.register(callback, call)
            if session:
                session.enter(arguments, call)
            if not unlocked:
                call.callback(setattr, callbacks, "frame", callbacks.frame)
                callbacks.frame = frame
            run = partial(self.library.call, self.shim, frame.address, options, self.routine.is_program, unlocked)
            with load.profiler.spent("run"):
                interruptible(run)
        found = {i: a.finish(frame[i]) for i, a in arguments.items() if a.datum.returned or a.datum.handed_over}
        if len(self.outputs) > 1:
            return self.results(*(found[index] for index in self.outputs))
        return found[self.outputs[0]] if self.outputs else None

    def _check_overlap(self, arguments: dict[int, CallArgument]) -> None:
        arrays = [(index, a.memory, a.datum.written) for index, a in arguments.items() if a.memory is not None]
        for (one, left, writes_left), (other, right, writes_right) in combinations(arrays, 2):
            if (writes_left or writes_right) and may_overlap(left, right):
                raise ValueError(self.overlap(one, other))
        for index, memory, _ in arrays:
            if (base := base_of(memory)) and base.variable and memory.size:
                library, name = base.variable
                if library is self.library and name in self.aliases(index):
                    raise ValueError(
                        f"{self.labels[index]} overlaps `{name}`, which the routine also uses by name, and one of "
                        "them may be written. Pass a copy."
                    )

    def overlap(self, one: int, other: int) -> str:
        return (
            f"arguments `{self.names[one]}` and `{self.names[other]}` of {self.name}() overlap, and "
            f"`{self.names[one if self.routine.slots[one].written else other]}` may be written. "
            "Pass a copy of one of them."
        )

    def fail(self, slots: int) -> None:
        """Raise what ended a call from numba, whose frame is at `slots`."""
        failure = self.library.failure()
        if isinstance(failure, ArgumentMismatch):
            raise self._wrong_shape(failure, Frame.read(slots, failure.argument + 1)[failure.argument])
        raise failure

    def _wrong_shape(self, mismatch: ArgumentMismatch, value: Any) -> ValueError:
        datum = self.routine.slots[mismatch.argument]
        needed = ", ".join([*map(str, mismatch.needed), *"*" * datum.assumed_size])
        shape = value.shape if hasattr(value, "shape") else np.shape(value) if not datum.type else (len(value),)
        return ValueError(
            f"{self.labels[mismatch.argument]} has shape {shape}, but `{datum.declaration}` is ({needed}) in this "
            "call. Only the last extent may be larger."
        )
