"""`a[i], a[j] = a[j], a[i]`, which is how shuffles work. Both values are live, so the first write would lose one."""

from __future__ import annotations

from typing import Any
from weakref import ref


class Swappable:
    """A sequence that keeps the row which the first write of a swap replaces, for the second. It holds no view."""

    _taken: tuple[tuple[int, ref[Any]], ...] = ()  # the last two rows that were read
    _kept: tuple[int, ref[Any], object] | None = None  # where a replaced row would go, its view, and its values

    def _frozen(self, rows: slice) -> object:
        """Return the present values of these rows."""
        raise NotImplementedError

    def _took(self, index: int, row: Any) -> Any:
        vars(self)["_taken"] = (*self._taken[-1:], (index, ref(row)))
        return row

    def _to_write(self, index: int, value: object) -> tuple[int | slice, object]:
        """Return the key and the value that `self[index] = value` stands for."""
        taken, kept, rows = self._taken, self._kept, slice(index, index + 1 or None)
        vars(self).update(_taken=(), _kept=None)
        if kept and value is not None and kept[0] == index and kept[1]() is value:
            return rows, kept[2]
        if len(taken) == 2 and taken[0][1]() is value and taken[1][0] == index and taken[1][1]() is not None:
            vars(self)["_kept"] = taken[0][0], taken[1][1], self._frozen(rows)
        return index, value
