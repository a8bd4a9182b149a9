"""Reports as plain text, which must read well in a failed assertion too, and as HTML for notebooks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from fortlane.runtime.public import Public

Columns = Mapping[str, Sequence[str]]
Section = str | Columns  # a sentence or a table


class Displayed(Public):
    """A report, whose `repr` is all of it."""

    def _parts(self) -> Sequence[Section]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(part if isinstance(part, str) else table(part) for part in self._parts())

    def _repr_html_(self) -> str:
        return html(*self._parts())


def html(*parts: Section) -> str:
    return "\n".join(
        f'<p style="white-space: pre-wrap">{escape(part)}</p>' if isinstance(part, str) else _html_table(part)
        for part in parts
    )


def _html_table(columns: Columns) -> str:
    shown = {heading: cells for heading, cells in columns.items() if any(cells)}
    sides = ["left" if heading.startswith("<") else "right" for heading in shown]

    def row(tag: str, texts: Iterable[str]) -> str:
        cells = zip(sides, map(escape, texts), strict=True)
        return "<tr>" + "".join(f'<{tag} style="text-align: {side}">{text}</{tag}>' for side, text in cells) + "</tr>"

    head = row("th", (heading.removeprefix("<") for heading in shown))
    body = "\n".join(row("td", texts) for texts in zip(*shown.values(), strict=True))
    return f"<table>\n<thead>{head}</thead>\n<tbody>\n{body}\n</tbody>\n</table>"


def table(columns: Columns) -> str:
    """Return `columns` as text, without the empty ones. A heading that starts with `<` aligns to the left."""
    shown = []
    for heading, cells in columns.items():
        texts = [heading.removeprefix("<"), *cells]
        pad, width = str.ljust if heading.startswith("<") else str.rjust, max(map(len, texts))
        shown += [[pad(text, width) for text in texts]] * any(cells)
    return "\n".join("  ".join(row).rstrip() for row in zip(*shown, strict=True))


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.{0 if seconds * scale >= 100 else 1 if seconds * scale >= 10 else 2}f} {unit}"
