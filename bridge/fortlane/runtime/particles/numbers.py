"""The short way to the numbers of one particle, as in `p["x"][7, 1]` and `p["x"][7]`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fortlane.runtime.access import pending_tasks
from fortlane.runtime.host.signals import WAITING
from fortlane.runtime.memory import Array
from fortlane.runtime.particles.storage import Storage

_INT = {int}


class Numbers:
    """The numbers of the member `name` of `storage`, which `view` selects from its store."""

    def __init__(self, storage: Storage, name: str, view: Callable[[Array], Array]) -> None:
        self._storage, self._name, self._view, self._lock = storage, name, view, storage.lock
        self._lanes, self._rank = storage.layout.lanes, view(storage.store).ndim - 1

    def use(self, key: Any, value: object = None) -> Any:
        """Return the number at `key`, or store and return `value`, which must need no check.

        Return None instead unless the key is an `int` within bounds for each axis, and the mutex is all that is needed.
        """
        if type(key) is int and self._rank == 1:
            row, components = key, ()
        elif type(key) is tuple and len(key) == self._rank and _INT.issuperset(map(type, key)):
            row, components = key[0], key[1:]
        else:
            return None
        storage, lock = self._storage, self._lock
        if pending_tasks or not lock.is_plain():
            return None
        taken: list[bool] = []
        try:
            taken += map(lock.mutex.acquire, WAITING)
            count = storage.count
            if lock.shares or storage.replica or not -count <= row < count:
                return None
            if (stored := storage.views.get(self._name)) is None:
                stored = storage.views[self._name] = self._view(storage.store)
            index = divmod(row % count, self._lanes) + components
            try:
                if value is None:
                    return stored[index]
                stored[index] = value
            except IndexError:
                return None
            return value
        finally:
            if taken:
                lock.mutex.release()

    def row(self, index: int) -> Array | None:
        """Return a raw view of one particle's components, or None as `use` does, or if it is not prepared."""
        storage, lock = self._storage, self._lock
        if self._rank == 1 or pending_tasks or not lock.is_plain():
            return None
        taken: list[bool] = []
        try:
            taken += map(lock.mutex.acquire, WAITING)
            count, spare = storage.count, storage.spare_views.get(self._name)
            if spare is None or lock.shares or storage.replica or not -count <= index < count:
                return None
            found: Array = spare[divmod(index % count, self._lanes)]
            return found
        finally:
            if taken:
                lock.mutex.release()

    def prepare_rows(self) -> None:
        """Let `row` serve. The container's lock is held."""
        if self._name not in self._storage.spare_views:
            self._storage.spare_views[self._name] = self._storage.export(self._view, is_single=True)
