"""Reading meshes in the .node and .ele formats of Triangle, which XGC uses."""

import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fortlane_apps.common import InputError, read_text
from fortlane_apps.xgc.equilibrium import Floats
from fortlane_apps.xgc.mesh import Mesh

PAIR = "Give the .node file of a mesh in Triangle's format, with its .ele file beside it."


@dataclass(frozen=True)
class _Table:
    """A file's rows, after its line of counts."""

    path: Path
    lines: list[int]
    ids: list[int]
    values: Floats

    def refuse(self, bad: ArrayLike, cause: str, remedy: str) -> None:
        if np.any(bad):
            raise InputError(self.path, self.lines[int(np.argmax(bad))], cause, remedy)


def read_mesh(file: str | os.PathLike[str]) -> Mesh:
    """Read NAME.node and NAME.ele. Ids may start at 0 or 1, and triangles may run either way round."""
    path = Path(file)
    if path.suffix != ".node":
        raise InputError(path, None, "this is not a .node file.", PAIR)
    nodes = _read_table(path, "id R Z", _coordinate, "Only meshes in two dimensions can be used.")
    elements = _read_table(path.with_suffix(".ele"), "id node node node", int, "Only linear triangles can be used.")

    first, last = nodes.ids[0], nodes.ids[0] + len(nodes.ids) - 1
    skipped = [number != first + row for row, number in enumerate(nodes.ids)]
    nodes.refuse(skipped, "this node's id does not follow the one before.", "Number the nodes in order, from 0 or 1.")
    nodes.refuse(nodes.values[:, 0] <= 0, "R is not positive.", "Give the major radius and the height, in metres.")
    elements.refuse(
        ((elements.values < first) | (elements.values > last)).any(axis=1),
        f"this triangle names a node outside {first} to {last}.",
        f"Check that it belongs with {path.name}, and that both files count from the same number.",
    )
    triangles = (elements.values - first).astype(np.int32)
    a, b = (nodes.values[triangles[:, corner]] - nodes.values[triangles[:, 2]] for corner in (0, 1))
    flat = np.abs(a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]) <= 1e-14 * (a * a + b * b).sum(axis=1)
    elements.refuse(flat, "this triangle has no area.", "Remove it, or correct its nodes.")

    repeated = np.ones(len(triangles), bool)
    repeated[np.unique(np.sort(triangles), axis=0, return_index=True)[1]] = False
    elements.refuse(repeated, "this triangle has the same nodes as an earlier one.", "Remove it, or correct its nodes.")

    # Triangle keeps nodes that no triangle uses. They would have no volume to divide by.
    used, renumbered = np.unique(triangles, return_inverse=True)
    return Mesh(path.name, nodes.values[used], renumbered.reshape(-1, 3).astype(np.int32))


def _read_table(path: Path, layout: str, convert: Callable[[str], float], wrong_width: str) -> _Table:
    numbered = [(line, text.partition("#")[0]) for line, text in enumerate(read_text(path, PAIR).split("\n"), start=1)]
    # Commas may separate the numbers, but not where blanks do.
    for line, text in numbered:
        if re.search(r"\d,\d", text) and re.search(r"\d\s+[-+\d]", text):
            raise InputError(path, line, "this line has a decimal comma.", "Write the numbers with decimal points.")
    rows = [(line, words) for line, text in numbered if (words := text.replace(",", " ").split())]
    if not rows:
        raise InputError(path, None, "the file is empty.", PAIR)
    (header_line, header), *rows = rows
    width = len(layout.split()) - 1
    if not all(word.isdecimal() for word in header) or int(header[0]) == 0:
        raise InputError(path, header_line, "expected a line of counts, with the number of rows first.", PAIR)
    if len(header) > 1 and int(header[1]) != width:
        raise InputError(path, header_line, f"the second count is {header[1]}, not {width}.", wrong_width)
    if len(rows) != int(header[0]):
        cause = f"{header[0]} rows are announced, but {len(rows)} follow."
        raise InputError(path, header_line, cause, "Copy the whole file again, or correct the count.")

    ids, values = [], np.empty((len(rows), width))
    for row, (line, words) in enumerate(rows):
        try:
            ids.append(int(words[0]))
            values[row] = [convert(words[column]) for column in range(1, width + 1)]
        except (ValueError, IndexError, OverflowError):
            raise InputError(path, line, f"cannot read {' '.join(words)[:80]!r}.", f"Write `{layout}`.") from None
    return _Table(path, [line for line, _ in rows], ids, values)


def _coordinate(word: str) -> float:
    """A finite number. Fortran programs write the exponent with a D."""
    value = float(word.lower().replace("d", "e"))
    if not math.isfinite(value):
        raise ValueError(word)
    return value
