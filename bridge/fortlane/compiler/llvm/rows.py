"""Rows: elements that are adjacent for one lane. Each lane's row is one short load or store, and is then transposed."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from fortlane.compiler.llvm.values import Value, concatenated

LONGEST_ROW = 4  # elements
SPACED_ROW = 8  # elements of a row with gaps, which is loaded under a mask
MOST_INTERLEAVED = 4  # elements of a structure whose arrays are loaded whole, and then taken apart


def cut_into_rows(displacements: Collection[int], size: int) -> list[range]:
    """Cover these displacements, and no others, with rows of 4, 2 or 1 elements of `size` bytes."""
    rows, left = [], set(displacements)
    while left:
        first, length = min(left), LONGEST_ROW
        while not left.issuperset(row := range(first, first + length * size, size)):
            length //= 2
        rows.append(row)
        left.difference_update(row)
    return rows


def transposed(vectors: Sequence[Value]) -> list[Value]:
    """Transpose each square that n vectors have in n neighbouring lanes."""
    result, lanes, half = list(vectors), vectors[0].lanes, 1
    while half < len(result):
        for low in (place for place in range(len(result)) if not place & half):
            first, second = result[low], result[low + half]
            result[low] = first.shuffle([lanes + n - half if n & half else n for n in range(lanes)], second)
            result[low + half] = first.shuffle([lanes + n if n & half else n + half for n in range(lanes)], second)
        half *= 2
    return result


def columns_of(rows: Sequence[Value]) -> list[Value]:
    """Return a vector for each place in the lanes' rows."""
    if not (length := rows[0].lanes):
        return [rows[0].code.vector(rows)]
    return transposed([concatenated(rows[first::length]) for first in range(length)])


def row_start(lane: Value, length: int, lanes: int) -> Value:
    """Return where a lane's row starts, if the transposed columns are stored one after another."""
    return (lane & length - 1) * lanes + (lane & -length) if length > 1 else lane


def interleaved(columns: Sequence[Value]) -> Value:
    """Return the first lane of each column, then the second of each, and so on."""
    count, lanes = len(columns), columns[0].lanes
    padded = [*columns, *[columns[0]] * ((1 << (count - 1).bit_length()) - count)]
    return concatenated(padded).shuffle([column * lanes + lane for lane in range(lanes) for column in range(count)])


def repeated(mask: Value | None, count: int) -> Value | None:
    """Return a mask for `count` interleaved columns."""
    return None if mask is None else mask.shuffle([lane for lane in range(mask.lanes) for _ in range(count)])
