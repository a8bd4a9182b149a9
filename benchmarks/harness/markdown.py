"""A benchmark's standard output is Markdown, which run.py copies into the manual."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def figure(value: float) -> str:
    """Three significant digits, two decimals at most from 0.1 up, and no exponent for large values."""
    if 0 < abs(value) < 0.1:
        return f"{value:.2g}"
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return figure(value)
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else str(value)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Each row is printed as it arrives. Numbers are rounded, and None leaves a cell empty."""
    print("|", " | ".join(columns), "|")
    print("|---" * len(columns) + "|", flush=True)
    for row in rows:
        print("|", " | ".join(_cell(value) for value, _ in zip(row, columns, strict=True)), "|", flush=True)
    print()
