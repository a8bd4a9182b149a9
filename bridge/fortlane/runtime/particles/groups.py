"""Several members of a container's particles, by name."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np

from fortlane.errors import did_you_mean
from fortlane.runtime.host.signals import uninterrupted
from fortlane.runtime.memory import Array
from fortlane.runtime.particles.previews import preview
from fortlane.runtime.particles.proxies import Member, is_integer
from fortlane.runtime.particles.storage import Storage
from fortlane.runtime.particles.swaps import Swappable
from fortlane.runtime.public import Public


class Group(Public, Swappable):
    """Members by name: those of a nested type, as in `p["origin"]["zone"]`, or those of some particles."""

    _public: ClassVar[tuple[str, ...]] = ("keys",)

    def __init__(self, members: dict[str, Member | Group], path: tuple[Any, ...] = ()) -> None:
        """The indices in `path` pick the particles that `members` stand for."""
        self._members: dict[str, Member | Group]
        self._path: tuple[Any, ...]
        vars(self).update(_members=members, _path=path)

    @property
    def _storage(self) -> Storage:
        storage: Storage = next(iter(self._members.values()))._storage
        return storage

    def keys(self) -> list[str]:
        """Return the names of the members.

        Returns:
            The names in the order of their declarations.
        """
        return list(self._members)

    def is_one(self) -> bool:
        """Return whether it stands for a single particle."""
        return bool(self._path) and is_integer(self._path[-1]) and all(isinstance(k, slice) for k in self._path[:-1])

    def picked(self) -> int | None:
        """Return how many particles it stands for, or None for a single one."""
        if self._path and is_integer(self._path[-1]):
            return None
        first = self[self.keys()[0]]
        return first.picked() if isinstance(first, Group) else len(first)

    def _as_rows(self) -> Group:
        """Return a single particle as a range of one, whose members keep every bit."""
        if not self.is_one():
            return self
        *path, last = self._path
        return Group(self._members, (*path, slice(last, last + 1 or None)))

    def _member(self, name: str, path: tuple[Any, ...]) -> Any:
        if name not in self._members:
            raise KeyError(f"there is no member `{name}`. {did_you_mean(name, self._members) or self.keys()}")
        member: Any = self._members[name]
        for key in path:
            member = member[key]
        return member

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._member(key, self._path)
        part = Group(self._members, (*self._path, key))
        if isinstance(key, list | Member | np.ndarray) and np.ndim(key):
            # They are picked now, as in NumPy.
            return self._storage.use(lambda: Group({name: part[name] for name in self._members}), False, key)
        part[self.keys()[0]]  # an index that is out of bounds fails here
        return part

    def _frozen(self, rows: slice) -> Group:
        return Group({name: self[name]._frozen(rows) for name in self._members})

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, str):
            *path, last = self._path or (slice(None),)
            self._member(key, tuple(path))[last] = value
        else:
            self._storage.use(lambda: uninterrupted(partial(self._assign, key, value)), True, key, value)

    def _assign(self, key: Any, value: Any) -> None:
        if is_integer(key):
            key, value = self._to_write(key, value)
        part = self[key]
        if isinstance(value, Group) and value.is_one():
            value = value._as_rows()
        # Every member is converted before the first is written, so that a bad one changes nothing.
        for member, given in list(part._as_rows()._converted(value)):
            member._store(given)

    def _converted(self, value: Any) -> Iterator[tuple[Member, Array]]:
        """Yield each member of intrinsic type, with the value for it in the form in which it is stored."""
        names = value.keys() if hasattr(value, "keys") else getattr(getattr(value, "dtype", None), "names", None)
        if sorted(names or ()) != sorted(self._members):
            raise TypeError(f"the value must have the members {', '.join(self._members)}. Or assign one by its name.")
        for name in self._members:
            if isinstance(member := self[name], Group):
                yield from member._converted(value[name])
            elif isinstance(member, Member):
                yield member, member._converted(value[name])
            else:
                raise ValueError("this index no longer picks particles of the container. Pick them again.")

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f'members are assigned by index: p["{name}"] = value.')

    def __repr__(self) -> str:
        return f"<particle members {', '.join(self._members)}>"

    def leaves(self) -> dict[str, Any]:
        """Return the members of intrinsic type, by their Fortran names."""
        found: dict[str, Any] = {}
        for name in self._members:
            member = self[name]
            is_nested = isinstance(member, Group)
            found |= {f"{name}%{key}": leaf for key, leaf in member.leaves().items()} if is_nested else {name: member}
        return found

    def _repr_html_(self) -> str:
        return preview(repr(self)[1:-1], self.leaves(), self.picked())
