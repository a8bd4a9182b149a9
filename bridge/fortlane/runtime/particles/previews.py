"""The first and last particles as a table, for notebooks. It reads no others."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fortlane.runtime.profile.tables import html

EDGE = 5


def preview(title: str, members: Mapping[str, Any], count: int | None) -> str:
    """Return HTML with `title` and the `members`, which have `count` rows, or with None are one particle's."""
    if count is None:
        return html(title, {"<Member": list(members), "<Value": list(map(_cell, members.values()))})

    def column(values: Any) -> list[str]:
        if count <= 2 * EDGE:
            return list(map(_cell, np.asarray(values)))
        return [*map(_cell, np.asarray(values[:EDGE])), "...", *map(_cell, np.asarray(values[-EDGE:]))]

    columns = {"": column(range(count)), **{name: column(values) for name, values in members.items()}}
    return html(title, columns) if count else html(title)


def _cell(value: Any) -> str:
    shown: Any = {"float_kind": "{:.6g}".format, "numpystr": lambda text: text.decode("utf-8", "replace").rstrip()}
    return np.array2string(np.asarray(value), separator=", ", threshold=8, edgeitems=2, formatter=shown)
