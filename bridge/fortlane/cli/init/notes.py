"""The remarks at the top of a manifest: what was chosen among alternatives, what was left out, and what is missing."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from fortlane.build.suffixes import FIXED_FORM
from fortlane.cli.init.candidates import listing
from fortlane.cli.init.inventory import Inventory
from fortlane.cli.init.needs import modules_without_source
from fortlane.cli.init.selection import Selection
from fortlane.cli.init.symbols import Symbols
from fortlane.compiler.frontend.resolve.program import Program

MOST_REASONS = 10
# A statement that goes on past column 72 with something other than a comment or the number of a card.
_PAST_72 = re.compile(rb"(?m)^[ \d]{5}[^!\n]{67}(?![\w. ]{0,8}\s*$)[ \t]*[^!\s]")


def notes(selection: Selection, inventory: Inventory, program: Program) -> Iterator[str]:
    candidates = selection.candidates
    yield from candidates.notes
    if lost := list(dict.fromkeys(flag for file in selection.chosen for flag in file.file.lost)):
        yield f"These flags could not be carried over. Check whether results depend on them: {', '.join(lost)}"
    if not candidates.is_logged:
        yield from _guesses(selection)
    yield from _left_out(selection)
    if foreign := [file.path for file in selection.chosen if file.file.is_fortran and candidates.is_foreign(file.path)]:
        folders = listing(sorted({os.path.relpath(path.parent, candidates.root) for path in foreign}), 4)
        yield f"The files in {folders} are taken for a library, and get no ROUTINEs. Add any that Python should call."
    if absent := inventory.not_installed:
        yield f"meson cannot find {', '.join(absent)} here. Install what is missing, or name it in LINK instead."
    if missing := modules_without_source(program, selection.chosen):
        yield (
            f"These modules have no source here: {', '.join(missing)}. Add their files to SOURCES, "
            "their folder to FFLAGS with -I, or their library to DEPENDS."
        )


def _guesses(selection: Selection) -> Iterator[str]:
    """Yield what a build would have settled, and plain sources leave open."""
    candidates, main = selection.candidates, selection.main

    def relative(path: os.PathLike[str]) -> str:
        return os.path.relpath(path, candidates.root)

    others = [file.path.name for file in selection.programs if file not in selection.chosen]
    if main and others:
        yield f"The main program is {main.path.name}. --program takes another: {listing(others)}."
    read = {path for file in selection.chosen if file.source for path in file.source.dependencies[1:]}
    for header in sorted(read & candidates.rival_headers.keys()):
        rivals = listing([relative(path) for path in candidates.rival_headers[header]])
        yield f"{relative(header)} is included, and not {rivals}. To change that, change the folders after -I."
    if cut := [file.path.name for file in selection.chosen if _loses_columns(file)]:
        yield f"Code past column 72 is ignored in {listing(cut)}. If it should count, add -ffixed-line-length-132."


def _loses_columns(file: Symbols) -> bool:
    is_set = any(flag.startswith(("-ffixed-line-length", "-ffree-form")) for flag in file.file.flags)
    return file.path.suffix.lower() in FIXED_FORM and not is_set and bool(_PAST_72.search(file.path.read_bytes()))


def _left_out(selection: Selection) -> Iterator[str]:
    candidates, offered = selection.candidates, {*selection.candidates.wanted, *selection.candidates.optional}
    reasons = {file.path: reason for file, reason in selection.left_out.items() if file not in selection.chosen}
    for file, error in selection.unreadable.items():
        if file in offered:
            reasons[file.path] = f"it cannot be read ({error.cause.splitlines()[0]})"
    shown = [path for path in reasons if not candidates.is_foreign(path)]
    for path in shown[:MOST_REASONS]:
        yield f"{os.path.relpath(path, candidates.root)} is left out: {reasons[path]}."
    if rest := [path.name for path in shown[MOST_REASONS:]]:
        yield f"Also left out: {listing(rest, 20)}."
