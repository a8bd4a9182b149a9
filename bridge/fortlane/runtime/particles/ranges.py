"""Some of a container's particles. A call takes a range, such as `p[100:200]`, in place of a container."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import permutations
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from fortlane.runtime.memory import Array
from fortlane.runtime.particles.copier import Place
from fortlane.runtime.particles.groups import Group

if TYPE_CHECKING:
    from fortlane.runtime.particles.container import Particles

Key = TypeVar("Key")


class Part(Group):
    """What an index, an index array or a mask picks."""

    whole: Particles
    _title: str

    def __init__(self, whole: Particles, members: Group, path: tuple[Any, ...]) -> None:
        super().__init__(members._members, path)
        vars(self).update(whole=whole, _title=f"a selection of `{whole.kind.name}` particles, which is not a range")

    def __len__(self) -> int:
        if (count := self.picked()) is None:
            raise TypeError("a single particle has no length.")
        return count

    def __bool__(self) -> bool:
        return self.is_one() or len(self) > 0

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        part = found if isinstance(key, str) else Part(self.whole, found, found._path)
        return self._took(key, part) if isinstance(key, int) else part

    def copy(self) -> Particles:
        """A container with a copy of these particles."""
        return self.whole.residence.use(self._copy, False)

    def _copy(self) -> Particles:
        made = self.whole.kind(1 if self.is_one() else len(self))
        made[:] = self
        return made

    def to_numpy(self) -> Array:
        return self.copy().to_numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.copy().__array__(dtype, copy).reshape(() if self.is_one() else -1)


class Range(Part):
    """The slices in `path` apply to the container as it is at each use."""

    def __init__(self, whole: Particles, members: Group, path: tuple[slice, ...]) -> None:
        super().__init__(whole, members, path)
        vars(self).update(record_type=whole.record_type, _title=f"a range of `{whole.kind.name}` particles")

    @property
    def rows(self) -> range:
        rows = range(len(self.whole))
        for key in self._path:
            rows = rows[key]
        return rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            part = Range(self.whole, self, (*self._path, key))
            len(part)  # a bad slice fails here
            return part
        return super().__getitem__(key)

    def _copy(self) -> Particles:
        made, rows = self.whole.kind(len(self)), self.rows
        index = None if rows.step == 1 else np.arange(rows.start, rows.stop, rows.step)
        source = Place(self.whole.residence.home(writes=False), rows.start, index)
        made.kind.copier(source, Place(made.residence.home()), len(made))
        return made

    def __repr__(self) -> str:
        return f"<{self.rows} of {self.whole!r}>"


def whole_of(value: Any) -> Any:
    return value.whole if isinstance(value, Range) else value


class _Loan:
    """A holder, in the sense of runtime/particles/residence.py, that forbids changes while a call has a range."""

    is_open = True

    def fetch(self, memory: Array) -> None:
        """The call writes its range back itself."""

    def release(self) -> None:
        if self.is_open:
            raise ValueError("a call is working on a range of these particles, so they cannot change until it returns.")


@contextmanager
def standing_in(given: Mapping[Key, Any], is_written: Callable[[Key], bool]) -> Iterator[dict[Key, Any]]:
    """The arguments with a container for each range. Writes reach the ranges also if the call fails."""
    ranges = {key: value for key, value in given.items() if isinstance(value, Range)}
    for one, other in permutations(given, 2):
        if one in ranges and (is_written(one) or is_written(other)) and _overlap(ranges[one], given[other]):
            raise ValueError(f"{ranges[one]._title} overlaps another argument, and one may be written. Pass a copy().")
    with ExitStack() as call:
        containers = {key: _stand_in(part, is_written(key), call) for key, part in ranges.items()}
        for whole in {part.whole for key, part in ranges.items() if is_written(key) and len(part)}:
            _lend_out(whole, call)
        yield {**given, **containers}


def _lend_out(whole: Particles, call: ExitStack) -> None:
    residence, watched, loan = whole.residence, whole.kind.library.in_rows, _Loan()
    residence.settle(loan, written=False, lag=True)
    call.callback(residence.home)
    call.callback(setattr, loan, "is_open", False)
    watched.append(shown := partial(residence.shown, loan, False))  # a callback's raw write would be lost
    call.callback(watched.remove, shown)


def _stand_in(part: Range, written: bool, call: ExitStack) -> Particles:
    """One that starts a structure is the container's own memory, and any other a copy."""
    kind, rows, memory = part.whole.kind, part.rows, part.whole.residence.home(written)
    if rows.step == 1 and rows.start % kind.lanes == 0:
        container = type(part.whole)(kind, len(rows), memory[rows.start // kind.lanes :])
    else:
        container = part.copy()
        if written:
            call.callback(_write_back, container, memory, rows)
    call.callback(container.residence.home)
    return container


def _write_back(part: Particles, memory: Array, rows: range) -> None:
    copy, source = part.kind.copier, Place(part.residence.buffer)
    if rows.step == 1 or len(rows) < 2:
        copy(source, Place(memory, rows.start), len(rows))
        return
    first, last = sorted((rows[0], rows[-1]))
    span = np.empty(last + 1 - first, part.kind.dtype)  # an array can have a stride, and a container cannot
    copy(Place(memory, first), Place(span), len(span))
    copy(source, Place(span[:: rows.step]), len(rows))
    copy(Place(span), Place(memory, first), len(span))


def _overlap(part: Range, other: object) -> bool:
    rows, lanes = part.rows, part.whole.kind.lanes
    if not rows:
        return False
    if isinstance(other, np.ndarray):
        first, last = sorted((rows[0], rows[-1]))
        return np.may_share_memory(part.whole.residence.buffer[first // lanes : last // lanes + 1], other)
    if isinstance(other, Range) and other.whole is part.whole:
        taken = np.zeros(len(part.whole), bool)
        taken[_as_slice(rows)] = True
        return bool(other.rows) and bool(taken[_as_slice(other.rows)].any())
    return other is part.whole


def _as_slice(rows: range) -> slice:
    return slice(rows.start, rows.stop if rows.stop >= 0 else None, rows.step)
