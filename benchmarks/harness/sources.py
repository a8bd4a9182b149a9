"""The little that a peer's build has to know of Fortran text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from graphlib import TopologicalSorter
from pathlib import Path

Directive = tuple[str, str, str]
"""A procedure, how one of its lines starts, and the OpenMP directive to put before the first such line."""


def _names(statement: str, text: str) -> set[str]:
    return set(re.findall(rf"^\s*{statement}\s+(\w+)\s*(?:[,!]|$)", text.lower(), re.MULTILINE))


def in_order(sources: Iterable[Path]) -> dict[str, str]:
    """The text of each file by its name, with modules before their users."""
    texts = {path.name: path.read_text() for path in sources}
    homes = {module: name for name, text in texts.items() for module in _names("module", text)}
    needs = {name: {homes.get(used, name) for used in _names("use", text)} - {name} for name, text in texts.items()}
    order = TopologicalSorter({name: sorted(needs[name]) for name in sorted(needs)}).static_order()
    return {name: texts[name] for name in order}


def with_directives(texts: Mapping[str, str], directives: Iterable[Directive]) -> dict[str, str]:
    marked = dict(texts)
    for procedure, start, directive in directives:
        place = re.compile(rf"\bsubroutine\s+{procedure}\b.*?^(?=[ \t]*{re.escape(start)})", re.I | re.M | re.S)
        name = next((name for name, text in marked.items() if place.search(text)), None)
        if name is None:
            raise ValueError(f"No subroutine {procedure} has a line that starts with {start!r}.")
        marked[name] = place.sub(rf"\g<0>!$omp {directive}\n", marked[name], count=1)
    return marked


def joined(texts: Mapping[str, str]) -> dict[str, str]:
    """One file for each source form, so that a compiler with no LTO can still inline across them."""
    files: dict[str, str] = {}
    for name, text in texts.items():
        whole = "fixed.F" if Path(name).suffix.lower() in (".f", ".for") else "free.F90"
        files[whole] = files.get(whole, "") + text + "\n"
    return files
