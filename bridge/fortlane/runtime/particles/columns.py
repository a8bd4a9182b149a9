"""Particles that are given by columns: a dictionary with an array for each member, or a data frame."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fortlane.errors import did_you_mean
from fortlane.runtime.access import make_current
from fortlane.runtime.memory import Array
from fortlane.runtime.particles.groups import Group
from fortlane.runtime.particles.layout import ParticleLayout

_COMPONENT = re.compile(r"(.*)\[(\d+(?:, *\d+)*)\]")


def is_table(value: object) -> bool:
    return isinstance(value, Mapping) or hasattr(type(value), "columns")


class Columns:
    """The columns of a `table`, checked against the members of `layout`. `what` names the table in messages.

    A column has `count` rows, or is one number for all. Its name may be a path such as `hit.at`, and `x[0]` is a column
    for one element of a member.
    """

    def __init__(self, table: Any, layout: ParticleLayout, what: str) -> None:
        self._columns: list[tuple[tuple[str, ...], tuple[int, ...], Array]] = []
        lengths, sample = dict[str, int](), np.zeros(0, layout.dtype)
        for name, values in _flattened(table, ""):
            element = _COMPONENT.fullmatch(name)
            path = tuple(re.split(r"[.%]", (element[1] if element else name).lower()))
            index = tuple(map(int, element[2].split(","))) if element else ()
            if path not in layout.leaves:
                known = [".".join(leaf) for leaf in layout.leaves]
                hint = did_you_mean(".".join(path), known) or f"The members are {', '.join(known)}."
                raise ValueError(f"{what} has the column `{name}`, which is no member of `{layout.name}`. {hint}")
            shape = layout.in_fortran_order(sample, path).shape[1:]
            if index and (len(index) != len(shape) or any(map(int.__ge__, index, shape))):
                raise ValueError(f"the column `{name}` is no element of a member of shape {shape}, counted from 0.")
            if values.ndim and values.shape[1:] != (() if index else shape) and len(values):
                wanted = ", ".join(["count", *map(str, () if index else shape)])
                raise ValueError(
                    f"the column `{name}` must be one number or have shape ({wanted}), not {values.shape}."
                )
            if any(path == other and (index == at or not (index and at)) for other, at, _ in self._columns):
                raise ValueError(f"{what} gives `{name}` twice.")
            lengths |= {name: len(values)} if values.ndim else {}
            self._columns.append((path, index, values))
        if not lengths:
            raise ValueError(f"{what} has no column with rows, so the number of particles is not known.")
        if len(set(lengths.values())) > 1:
            listed = ", ".join(f"`{name}` has {length}" for name, length in lengths.items())
            raise ValueError(f"the columns of {what} differ in their numbers of rows: {listed}.")
        self.count: int = lengths.popitem()[1]

    def fill(self, members: Group) -> None:
        """Assign the columns to the `members` of a container of `count` particles."""
        for path, index, values in self._columns if self.count else ():
            member: Any = members
            for name in path:
                member = member[name]
            member[:, *index] = values


def _flattened(table: Any, prefix: str) -> Iterator[tuple[str, Array]]:
    # Arrow's `columns` holds the arrays themselves.
    names = table.keys() if hasattr(table, "keys") else getattr(table, "column_names", None) or table.columns
    for name, count in Counter(iter(names)).items():
        if count > 1:
            raise ValueError(f"the table has {count} columns named `{prefix}{name}`.")
        if is_table(column := table[name]) or isinstance(column, Group):
            yield from _flattened(column, f"{prefix}{name}.")
            continue
        make_current(column)
        if np.ma.is_masked(column):
            raise ValueError(f"the column `{prefix}{name}` has masked values. Fill them first.")
        values = np.asarray(column)
        if values.dtype == object:  # a data frame holds strings and rows of numbers so
            values = np.array(column := values.tolist())
        if isinstance(column, list | tuple) and not _is_faithful(values, column):
            raise ValueError(f"the column `{prefix}{name}` has missing values, or mixes types. Give it one dtype.")
        yield f"{prefix}{name}", values


def _is_faithful(values: Array, items: object) -> bool:
    """Return whether NumPy has found a dtype for `items` without spelling a number as text, or rounding an integer."""
    if values.dtype.kind in "SU":
        return all(isinstance(item, str | bytes) for item in np.array(items, object).flat)
    if values.dtype != float or not (is_large := abs(values) >= 2**53).any():
        return True
    large = np.array(items, object)[is_large]
    return all(float(item) == int(item) for item in large if isinstance(item, int | np.integer))
