"""How each form of dummy takes its Python argument. Both bindings convert, and complain, here."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, Protocol

import numpy as np

from fortlane.abi.description import Datum
from fortlane.abi.kinds import OUTPUT_LENGTH
from fortlane.abi.names import tag_of
from fortlane.runtime.calls.load import Load
from fortlane.runtime.data import values
from fortlane.runtime.data.codecs import codec, summary, text_length
from fortlane.runtime.data.mpi_handles import unwrapped
from fortlane.runtime.data.records import Records
from fortlane.runtime.data.unlimited import as_found
from fortlane.runtime.frames import Slot
from fortlane.runtime.memory import Array, Pin, base_of, contiguous, is_contiguous, lower_bounds, view
from fortlane.runtime.particles.container import Particles
from fortlane.runtime.particles.storage import Storage


class DeviceSession(Protocol):
    """What a call asks of the GPU session that it goes through."""

    def holds(self, storage: Storage) -> bool: ...

    def enter(self, arguments: Mapping[int, CallArgument], stack: ExitStack) -> None: ...


class CallArgument:
    """The `value` of the dummy `datum` in one call, converted for Fortran. `what` names it in messages.

    `length` is that of its strings, where the shim has had to work that out. `slot` goes to the shim. `memory` is the
    caller's array, for the overlap check. `stored` is what Fortran works on, and `copy_back` returns its writes.
    """

    memory: Array | None = None
    stored: Array | None = None
    copy_back: Callable[[], None] | None = None
    keep: Any = None
    container: Storage | None = None  # that stands for an array of structures
    slot = Slot()

    def __init__(
        self, load: Load, datum: Datum, what: str, value: Any, length: int | None, session: DeviceSession | None
    ) -> None:
        self.load, self.library, self.datum, self.what, self.session = load, load.library, datum, what, session
        self.length = datum.length if length is None else length
        value = unwrapped(load.library, datum, value, what, load.types)
        if datum.base == "procedure":
            self.slot = (
                Slot(tag=datum.target) if datum.target else Slot(load.types.pointers.address(datum, value, what))
            )
        elif not datum.passed:
            self._make_room()
        elif value is None and (datum.optional or datum.dynamic):
            pass
        elif datum.base == "particles":
            self._take_particles(value)
        elif datum.base == "derived":
            self._take_records(value)
        elif datum.rank or (
            datum.written and (datum.any_rank or datum.unlimited) and not (datum.returned or datum.dynamic)
        ):
            self._take_array(value)
        else:
            self._take_scalar(value)
        if datum.dynamic == "pointer" and datum.handed_over and self.stored is not None:
            self._move_to_heap(self.stored)
        if datum.kept and self.stored is not None:
            if self.container is not None or (self.copy_back and not datum.dynamic):
                raise ValueError(f"Fortran keeps a pointer to {what}, so it must be contiguous and need no conversion.")
            load.kept[self.slot.address, self.stored.nbytes] = self.stored, self.keep

    def enter(self, call: ExitStack) -> None:
        """Add to `call` what must happen when it ends. That also follows a `stop`, since earlier writes stay."""
        if self.copy_back:
            call.callback(self.copy_back)
        if self.container is not None:
            call.enter_context(self.container.in_rows(self.datum.written))

    def _use(self, stored: Array, length: int | None = None, lower: tuple[int, ...] = (), tag: int = 0) -> None:
        shape = stored.shape
        if len(shape) != self.datum.rank:
            # Only an assumed-size dummy does not say what shape it expects.
            flat = self.datum.assumed_size and (len(shape) == 1 or (shape and self.datum.rank == 1))
            if not flat or (self.memory is not None and self.memory.ndim > 1 and not self.memory.flags.f_contiguous):
                values.require_rank(self.datum, shape, self.what)
            shape = (stored.size,)
        self.stored = stored
        length = stored.itemsize if length is None else length
        tag = tag or self.datum.tag
        self.slot = Slot(self.library.address(stored), length, shape, lower, (), tag)

    def _make_room(self) -> None:
        datum = self.datum
        if datum.handed_over:
            return
        if datum.base == "derived":
            self.keep = self.load.types[datum.type].array(())
            self._use(self.keep.raw)
        elif datum.base == "character":
            self.length = OUTPUT_LENGTH if self.length is None else self.length
            self._take_scalar("")
        else:
            self._use(np.zeros((), codec(datum.base, datum.kind).storage(0)))

    def _take_scalar(self, value: object) -> None:
        coder = codec(self.datum.base, self.datum.kind)
        given, length = coder.accept(value, self.what), self.length
        values.require_rank(self.datum, given.shape, self.what)
        if self.datum.base == "character" and length is None:
            length = text_length(value)
        self._use(coder.encode(given, length, self.what).copy(), length)

    def _take_array(self, value: Any) -> None:
        datum, coder = self.datum, codec(self.datum.base, self.datum.kind)
        in_place = datum.written and (datum.dynamic != "allocatable" or isinstance(value, np.ndarray))
        if in_place:
            if not (
                isinstance(value, np.ndarray) and coder.writes_to(value.dtype) and self.length in (None, value.itemsize)
            ):
                dtype = f"S{self.length}" if self.length else "S<n>" if datum.base == "character" else coder.dtype
                raise self._not_in_place(value, f"a NumPy array of {dtype}")
            self._require_writable(value)
        given = coder.accept(value, self.what)
        self.memory = value if isinstance(value, np.ndarray) else None
        lower = lower_bounds(given) if datum.dynamic else ()
        if given.dtype.kind in "bS" and (base := base_of(given)):
            length = coder.storage(given.itemsize if self.length is None else self.length).itemsize
            if base.slot.length == length and is_contiguous(given.shape, given.strides, length):
                self._use(given, length, lower)  # it only looks different from Python
                return
        stored = coder.encode(given, self.length, self.what)
        self._use(stored, self.length, lower)
        if in_place and (datum.dynamic or not (stored is value or np.may_share_memory(stored, value))):
            self.copy_back = lambda: coder.store(value, self.stored)  # type: ignore[arg-type]

    def _not_in_place(self, value: object, expected: str) -> TypeError:
        return TypeError(f"{self.what} is changed in place, so it must be {expected}, not {summary(value)}.")

    def _require_writable(self, value: Array) -> None:
        """Raise unless Fortran can write to an array. Its memory may have gaps, but must run in Fortran's order."""
        if value.flags.writeable and value.flags.f_contiguous:
            return
        start = f"{self.what} is changed in place, so it must be"
        if not value.flags.writeable:
            hint = " If `k.resident()` locked it, pass it to that block's `release`." * bool(self.session)
            raise ValueError(f"{start} writeable, and this one is read-only.{hint}")
        axes = [(abs(stride), extent) for stride, extent in zip(value.strides, value.shape, strict=True) if extent > 1]
        reach = [value.itemsize, *(stride * (extent - 1) + value.itemsize for stride, extent in axes)]
        if any(stride < least for (stride, _), least in zip(axes, reach, strict=False)):
            raise ValueError(f'{start} in Fortran order. Make it with order="F", or with numpy.asfortranarray.')

    def _take_records(self, value: Any) -> None:
        datum, kind = self.datum, self.load.types[self.datum.type]
        container = value._storage if isinstance(value, Particles) and datum.rank else None
        container = container if container and container.layout.record_type is kind else None
        if container is not None and datum.dynamic:
            raise TypeError(f"{self.what} is {datum.dynamic}, which a container cannot be. Pass its to_numpy().")
        self.container = container
        given = kind.accept(value if container is None else container.rows().array, self.what, datum.polymorphic)
        self.keep, raw = given, given.raw
        if datum.written:
            is_copy = isinstance(value, list | tuple | np.void)
            is_copy |= isinstance(value, np.ndarray) and value.dtype != kind.dtype
            if is_copy and datum.dynamic != "allocatable":
                raise self._not_in_place(value, f"{kind.members.title}, or an array with its dtype")
            self._require_writable(raw)
        self.memory = container.buffer if container is not None else raw if datum.rank else None
        # A shallow copy is right for any type, since all of it goes back.
        misaligned = self.library.address(raw) % min(raw.itemsize & -raw.itemsize, 8)
        stored = raw if raw.flags.f_contiguous and not misaligned else raw.copy(order="F")
        self._use(stored, None, lower_bounds(raw), tag_of(given._type.key))
        if datum.written and (stored is not raw or datum.dynamic):
            self.copy_back = lambda: raw.__setitem__(..., self.stored)

    def _take_particles(self, value: object) -> None:
        name = self.datum.type
        if isinstance(value, Records) or (isinstance(value, np.ndarray) and value.dtype.names):
            self._take_legacy_array(value)
            return
        if not isinstance(value, Particles) or value._storage.layout.name != name:
            remedy = f"Make one with k.{name}(n) or k.{name}.from_numpy(a)."
            raise TypeError(f"{self.what} must be a container of `{name}` particles, not {summary(value)}. {remedy}")
        storage, own = value._storage, self.load.layouts[name]
        if storage.layout is not own and storage.layout.signature != own.signature:
            raise TypeError(f"{self.what} comes from another load, where `{name}` has another layout.")
        stays = self.session and self.session.holds(storage)
        self.memory = storage.buffer if stays else storage.host_memory(self.datum.written)
        self.slot = Slot(self.library.address(self.memory), 0, (len(self.memory), storage.count))

    def _take_legacy_array(self, value: Records | Array) -> None:
        """Convert an array of structures for an op. The user can see the array, so it is converted back at once."""
        kind = self.load.layouts[self.datum.type]
        raw = kind.record_type.accept(value, self.what).raw
        if raw.ndim != 1:
            raise ValueError(f"{self.what} must have rank 1, not shape {raw.shape}.")
        if self.datum.may_alias and base_of(raw):
            raise ValueError(
                f"{self.what} may overlap `{self.datum.may_alias}`, which the kernel also uses, and it would be "
                f"converted to a copy. Pass k.{kind.name}.from_numpy(...) of it."
            )
        if self.datum.written:
            if value.dtype != kind.dtype:
                raise self._not_in_place(value, f"a container, or an array of {kind.record_type.members.title}")
            self._require_writable(raw)
        self.memory, rows = raw, np.ascontiguousarray(raw).view(kind.dtype)
        self.keep = memory = kind.scratch(len(raw))
        kind.convert(memory, rows, to_rows=False)
        self.slot = Slot(self.library.address(memory), 0, (len(memory), len(raw)))

        def copy_back() -> None:
            kind.convert(memory, rows, to_rows=True)
            if not np.may_share_memory(rows, raw):
                raw[...] = rows.view(raw.dtype)

        self.copy_back = copy_back if self.datum.written else None

    def _move_to_heap(self, stored: Array) -> None:
        """Move a pointer's target out of NumPy's memory, since Fortran may deallocate it."""
        if base_of(stored) is None:
            self.keep = block = Pin.allocate(self.library, stored.nbytes)
            self.stored = view(contiguous(block.address, stored.itemsize, stored.shape), stored.dtype, block)
            self.stored[...] = stored
            self.slot = self.slot._replace(address=block.address)

    def finish(self, slot: Slot) -> Any:
        """Return the value after the call, given the `slot` as the shim left it."""
        library, datum = self.library, self.datum
        if not datum.handed_over:
            if not datum.returned or self.stored is None:
                return None
            return self.keep[()] if datum.type else codec(datum.base, datum.kind).scalar(self.stored)
        if not slot.address:
            return None
        if datum.base == "procedure":
            return self.load.types.pointers.pointer(datum, slot.address)
        datum = as_found(self.load.types, datum, slot)
        read = self.load.types.accessor(datum).read
        if datum.dynamic == "pointer":
            return read(slot, Pin(library, slot.address, (self.keep, self.stored)))
        kind = self.load.types.dynamic(datum, slot) if datum.type else None
        destroy = kind.destroyer(slot.shape) if kind else library.glue.fortlane_release
        result: Any = read(slot, block := Pin(library, slot.address, None, destroy))
        is_alike = (slot.shape, slot.length, slot.tag) == (self.slot.shape, self.slot.length, self.slot.tag)
        # An allocatable dummy works on a copy. While its shape stays, the caller's array is changed in place.
        if datum.written and self.stored is not None and is_alike:
            if kind:
                self.keep.assign(kind.array_at(slot, block), self.what)
            elif self.memory is not None:
                coder = codec(datum.base, datum.kind)
                coder.store(self.memory, view(slot, coder.storage(slot.length), block))
        is_converted = datum.rank and datum.base in ("logical", "character")
        return np.array(codec(datum.base, datum.kind).decode(result), order="F") if is_converted else result
