"""Members of a container with the particle index first. No ndarray can show that memory, so these stand in.

A write through one, or through any part of one, reaches the particles or raises.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from fortlane.runtime.access import make_current, pending_tasks
from fortlane.runtime.data.codecs import Codec
from fortlane.runtime.host.signals import uninterrupted
from fortlane.runtime.memory import Array, read_only
from fortlane.runtime.particles import rows as by_row
from fortlane.runtime.particles.numbers import Numbers
from fortlane.runtime.particles.previews import preview
from fortlane.runtime.particles.storage import Storage
from fortlane.runtime.particles.swaps import Swappable
from fortlane.runtime.public import Public

ROWS_AT_ONCE = 1 << 16  # bounds the temporaries
_ALL = slice(None)
Selector = Callable[[Array], Array]


def is_integer(key: object) -> bool:
    return isinstance(key, int | np.integer) and not isinstance(key, bool)


def require_within(rows: range | Array, count: int, what: str) -> None:
    if len(rows) and (last := max(rows[0], rows[-1]) if isinstance(rows, range) else rows.max()) >= count:
        raise IndexError(f"{what} was taken up to particle {last}, and the container now has {count}. Take it again.")


class Member(Public, NDArrayOperatorsMixin, Swappable):
    """A member of a container, such as `p["x"]`, which is indexed like an array with the particle first.

    It follows the container when that grows or shrinks. A write through it, or through any part of it, reaches the
    particles or raises. `numpy.asarray` gives a read-only copy, and so the other attributes of arrays, such as `sum`,
    work on one.

    Attributes:
        ndim: The number of its dimensions, of which the particle index is the first.
    """

    _public = ("dtype", "fill", "ndim", "shape", "size")

    _numbers: Numbers | None = None  # of a whole member, whose bytes Python sees as they are

    def __init__(self, view: Selector, rows: range | Array | None, coder: Codec, name: str, storage: Storage) -> None:
        """Stand for the particles `rows` of `storage`, or with None for all, however many they become.

        `view` selects (structure, lane, component...) from the container's store, wherever that is by then.
        """
        stored = view(storage.store)
        vars(self).update(
            _view=view, _chosen=rows, _coder=coder, _name=name, _title=f"the particle member {name}",
            _components=stored.shape[2:], ndim=stored.ndim - 1, _storage=storage, _stored_as=stored.dtype,
            _count=storage.count, _moves=storage.moves,
        )  # fmt: skip

    @classmethod
    def _whole(cls, view: Selector, coder: Codec, name: str, storage: Storage) -> Member:
        member = cls(view, None, coder, name, storage)
        vars(member)["_numbers"] = Numbers(storage, name, view) if type(coder) is Codec else None
        return member

    @property
    def _stored(self) -> Array:
        stored: Array = self._view(self._storage.store)
        return stored

    @property
    def _rows(self) -> range | Array:
        rows: range | Array | None = self._chosen
        if rows is None:
            return range(self._storage.count)
        if self._storage.count < self._count:
            require_within(rows, self._storage.count, self._title)
        return rows

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype of its elements."""
        dtype: np.dtype[Any] = self._stored_as if self._coder.base == "character" else self._coder.dtype
        return dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of particles, and then the member's extents in Fortran's order."""
        return (len(self), *self._components)

    @property
    def size(self) -> int:
        """The number of its elements, over all particles."""
        return math.prod(self.shape)

    def __len__(self) -> int:
        return int(self._storage.count if self._chosen is None else len(self._chosen))

    def _as_stored(self) -> Array:
        """Return a copy with every bit, some of which Python's view of a string or a real(16) leaves out."""
        values: Array = self._storage.use(self._read, False)
        return values

    def _read(self) -> Array:
        self._storage.host_memory(writes=False)
        return by_row.read(self._stored, self._rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError(f"{self._title} has no view with the particle index first. Use `blocks`.")
        values: Array = self._coder.decode(self._as_stored()).astype(dtype or self.dtype, copy=False)
        return values if copy else read_only(values)

    def _require_unmoved(self) -> None:
        if isinstance(self._chosen, np.ndarray) and self._moves != self._storage.moves:
            raise ValueError(f"{self._title} was picked before the particles changed places. Pick it again.")

    def _write(self, value: object) -> None:
        """Assign all of it. The container's lock is held."""
        if isinstance(value, Member) and value._is(self):
            return  # the second half of `+=`
        self._store(self._converted(value))

    def _converted(self, value: object) -> Array:
        """Return a value as it would be stored, with this proxy's shape, and in memory that is not the container's."""
        given = self._accept(value)
        self._require_unmoved()
        self._storage.host_memory()
        if np.may_share_memory(given, self._storage.store):
            given = given.copy()
        try:
            return given if given.shape == self.shape else np.broadcast_to(given, self.shape)
        except ValueError:
            raise ValueError(f"{self._title} has shape {self.shape} here, and the value {given.shape}.") from None

    def _store(self, spread: Array) -> None:
        by_row.write(self._stored, self._rows, spread)

    def _accept(self, value: object) -> Array:
        coder: Codec = self._coder
        stored = self._stored_as
        if isinstance(value, Member) and value._coder is coder and value._stored_as == stored:
            return value._as_stored()
        if type(value) is np.ndarray and type(coder) is Codec and value.dtype == stored:
            return value
        if coder.base in ("integer", "logical") and (numbers := np.asanyarray(value)).dtype.kind in "iuf":
            # As in NumPy, other numbers will do, but only where they are exactly such values.
            with np.errstate(invalid="ignore"):
                converted = numbers.astype(coder.dtype, copy=False)
            value = converted if converted is numbers or np.array_equal(converted, numbers) else value
        given = coder.accept(value, self._title)
        is_stored = given.dtype == stored and coder.base != "character"
        return given if is_stored or coder.base == "logical" else coder.encode(given, stored.itemsize, self._title)

    def _is(self, other: Member) -> bool:
        if self._storage is not other._storage or self._name != other._name:
            return False
        rows, theirs = self._rows, other._rows
        if not isinstance(rows, range) or not isinstance(theirs, range) or rows != theirs:
            return False
        if self._view is other._view:
            return True
        one, two, address = self._stored, other._stored, self._storage.layout.library.address
        return bool((address(one), one.shape, one.strides) == (address(two), two.shape, two.strides))

    def _select(self, key: Any) -> Member | Selector | None:
        """Return a proxy, or what finds one particle's values in a store. None if only a copy can express the key."""
        if type(key) is slice and self._chosen is None and key == _ALL:
            return self
        make_current(key)
        keys = [
            np.asarray(k) if isinstance(k, Member | list | range) else k
            for k in (key if isinstance(key, tuple) else (key,))
        ]
        if keys and keys[0] is ...:
            keys[:1] = [slice(None)] * (self.ndim - len(keys) + 1)
        first, *rest = keys or [slice(None)]
        if not all(is_integer(k) or isinstance(k, slice) or k is ... for k in rest):
            return None
        whole = self._view
        view = (lambda store: whole(store)[:, :, *rest]) if rest else whole
        if isinstance(first, slice):
            return self._part(view, None if self._chosen is None and first == slice(None) else self._rows[first])
        if is_integer(first):
            return partial(self._one, view, first)
        # NumPy moves an index array's axis when a slice separates it from an integer, but not from the front.
        if isinstance(first, np.ndarray) and first.ndim == 1:
            return self._part(view, by_row.picked(self._rows, first))
        return None

    def _one(self, view: Selector, index: Any, store: Array) -> Array:
        if not -len(self) <= index < len(self):
            raise IndexError(f"index {index} is out of bounds for {len(self)} particles")
        stored = view(store)
        one: Array = stored[*divmod(self._rows[index], stored.shape[1]), ...]
        return one

    def _part(self, view: Selector, rows: range | Array | None) -> Member:
        return Member(view, rows, self._coder, self._name, self._storage)

    def __getitem__(self, key: Any) -> Any:
        if (numbers := self._numbers) and (number := numbers.use(key)) is not None:
            return number
        if numbers and type(key) is int and (row := numbers.row(key)) is not None:
            return self._took(key, row)
        selected = self._select(key)
        if selected is None:
            return read_only(np.asarray(np.asarray(self)[key]))[()]
        if isinstance(selected, Member):
            return selected if isinstance(selected._rows, range) else Picked(selected, selected._as_stored())
        storage, coder = self._storage, self._coder
        if selected(storage.store).ndim:

            def export() -> Array:
                found: Array = coder.expose(storage.export(selected, is_single=True))
                if numbers:
                    numbers.prepare_rows()
                return found

            row = storage.use(export, True)
            return self._took(key, row) if is_integer(key) else row
        return storage.use(lambda: coder.decode(selected(storage.host_memory(writes=False)))[()], False)

    def _frozen(self, rows: slice) -> Member:
        part = self._part(self._view, self._rows[rows])
        return Picked(part, part._as_stored())

    def __setitem__(self, key: Any, value: object) -> None:
        if value is self and type(key) is slice and key == _ALL and self._chosen is None and not pending_tasks:
            return  # the second half of `+=`
        if not ((numbers := self._numbers) and self._coder.is_safe(value) and numbers.use(key, value) is not None):
            self._storage.use(partial(self._assign, key, value), True, key, value)

    def _assign(self, key: Any, value: object) -> None:
        if is_integer(key):
            key, value = self._to_write(key, value)
        selected = self._select(key)
        if selected is None:
            values = np.array(self)
            values[key] = self._coder.accept(value, self._title)
            self._write(values)
        elif isinstance(selected, Member):
            selected._write(value)
        else:
            given = self._accept(value)
            selected(self._storage.host_memory())[...] = given

    def fill(self, value: object) -> None:
        """Assign `value` to all of it.

        Args:
            value: A scalar, or an array that broadcasts to its shape.

        Raises:
            TypeError: The value does not convert to the member's type.
            ValueError: The value does not broadcast, or is out of the kind's range.
        """
        self._storage.use(partial(self._write, value), True, value)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, out: tuple[Any, ...] = (), **kwargs: Any
    ) -> Any:
        targets, others = inputs[:1] if method == "at" else out, (*inputs, *kwargs.values())
        make_current(targets, writes=True)
        written = [target._storage for target in targets if isinstance(target, Member)]
        if not written:
            make_current(others)
            return self._apply(ufunc, method, inputs, out, kwargs)

        def update() -> Any:
            if method == "__call__" and not kwargs and not ufunc.signature and _is_piecewise(inputs, out):
                if _is_direct(inputs, out[0]):
                    return _update_directly(ufunc, inputs, out[0])
                if len(out[0]) > ROWS_AT_ONCE:
                    return uninterrupted(partial(_update_by_pieces, ufunc, inputs, out[0]))
            apply = partial(self._apply, ufunc, method, inputs, out, kwargs)
            return apply() if len(targets) == 1 else uninterrupted(apply)

        return written[0].use(update, True, *others, *targets)

    @staticmethod
    def _apply(
        ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], out: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        targets = inputs[:1] if method == "at" else out
        copies = {id(target): target.__array__(copy=True) for target in targets if isinstance(target, Member)}

        def plain(item: Any) -> Any:
            return (
                item if not isinstance(item, Member) else copies[id(item)] if id(item) in copies else item.__array__()
            )

        kwargs = {name: plain(item) for name, item in kwargs.items()} | ({"out": tuple(map(plain, out))} if out else {})
        result = getattr(ufunc, method)(*map(plain, inputs), **kwargs)
        for target in targets:
            if isinstance(target, Member):
                target.fill(copies[id(target)])
        return result if not out else out[0] if len(out) == 1 else out

    def __getattr__(self, name: str) -> Any:
        """Return any other attribute that arrays have, from a read-only copy."""
        if name.startswith("_") or name in ("ctypes", "data", "flags", "setflags") or not hasattr(np.ndarray, name):
            raise AttributeError(f"{vars(self).get('_title')} has no `{name}`. numpy.array() gives a copy of it.")
        return getattr(np.asarray(self), name)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"`{name}` of {self._title} cannot be assigned. Assign to an index, such as [:].")

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __repr__(self) -> str:
        return f"<{self._title}: {np.asarray(self)}>"

    def _repr_html_(self) -> str:
        title = f"{self._title}: {self.dtype}, shape {self.shape}"
        return preview(title, {self._name.strip("`"): self}, len(self))


class Picked(Member):
    """What an index array or a mask picks. Its values are a copy, as in NumPy, but a write still arrives."""

    def __init__(self, live: Member, values: Array) -> None:
        vars(self).update(vars(live), _values=values, _numbers=None)

    def _as_stored(self) -> Array:
        values: Array = self._values.copy()
        return values

    def _store(self, spread: Array) -> None:
        def store() -> None:
            Member._store(self, spread)
            self._values[...] = self._read()

        uninterrupted(store)

    def __getitem__(self, key: Any) -> Any:
        values = self._values[key]
        selected = self._select(key) if self._moves == self._storage.moves else None
        if isinstance(selected, Member):
            return Picked(selected, values)
        return read_only(self._coder.decode(np.array(values)))[()]

    def _assign(self, key: Any, value: object) -> None:
        self._require_unmoved()
        live = self._part(self._view, self._chosen)
        live[key] = value
        part = live._select(key)
        if part is None:
            stored = live._read()[key]
        else:
            stored = part._read() if isinstance(part, Member) else part(self._storage.store)
        self._values[key] = stored


def _is_piecewise(inputs: tuple[Any, ...], out: tuple[Any, ...]) -> bool:
    """Return whether an update such as `+=` may go piece by piece, since no row of it reads another."""
    target = out[0] if len(out) == 1 else None
    if not isinstance(target, Member) or not isinstance(rows := target._rows, range) or not rows:
        return False

    def follows(item: Any) -> bool:
        if isinstance(item, Member):
            return isinstance(item._rows, range) and (item._rows, item.ndim) == (rows, target.ndim)
        if type(item) is np.ndarray:
            return item.shape == target.shape and not np.may_share_memory(item, target._stored)
        return np.isscalar(item)

    return all(item is target or follows(item) for item in inputs)


def _update_by_pieces(ufunc: np.ufunc, inputs: tuple[Any, ...], target: Member) -> Member:
    for start in range(0, len(target), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        ufunc(*(item[part] if np.ndim(item) else item for item in inputs), out=target[part])
    return target


def _is_direct(inputs: tuple[Any, ...], target: Member) -> bool:
    """Return whether a piecewise update has plain numbers in consecutive rows, with one shape and number of lanes."""
    lanes, components, rows = target._storage.layout.lanes, target._components, target._rows
    for item in (*inputs, target):
        if isinstance(item, Member) and (
            type(item._coder) is not Codec or (item._storage.layout.lanes, item._components) != (lanes, components)
        ):
            return False
    return isinstance(rows, range) and rows.step == 1


def _update_directly(ufunc: np.ufunc, inputs: tuple[Any, ...], target: Member) -> Member:
    """Apply an update to the numbers where they lie. A small one is stored only once all of it has succeeded."""
    members = {id(item): item for item in (*inputs, target) if isinstance(item, Member)}
    for member in members.values():
        member._storage.host_memory(writes=member is target)
    stored, rows, calls = {key: member._stored for key, member in members.items()}, target._rows, []
    assert isinstance(rows, range)
    for index, part, leading in by_row.runs(rows, target._storage.layout.lanes, ROWS_AT_ONCE):
        views = {key: whole[index] for key, whole in stored.items()}
        given = [
            item[part].reshape(leading + item.shape[1:]) if type(item) is np.ndarray else views.get(id(item), item)
            for item in inputs
        ]
        calls.append((given, views[id(target)]))
    if len(rows) > ROWS_AT_ONCE:
        uninterrupted(lambda: [ufunc(*given, out=place) for given, place in calls])
    else:
        by_row.store([(place, ..., ufunc(*given, out=np.empty_like(place))) for given, place in calls])
    return target
