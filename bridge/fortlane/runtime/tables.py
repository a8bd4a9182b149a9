"""Plain-text tables, for reports that must read well in a failed assertion too."""

from __future__ import annotations

from collections.abc import Mapping, Sequence


def table(columns: Mapping[str, Sequence[str]]) -> str:
    """A heading that starts with `<` aligns its column to the left. Empty columns are left out."""
    shown = []
    for heading, cells in columns.items():
        texts = [heading.removeprefix("<"), *cells]
        pad, width = str.ljust if heading.startswith("<") else str.rjust, max(map(len, texts))
        shown += [[pad(text, width) for text in texts]] * any(cells)
    return "\n".join("  ".join(row).rstrip() for row in zip(*shown, strict=True))


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.{0 if seconds * scale >= 100 else 1 if seconds * scale >= 10 else 2}f} {unit}"
