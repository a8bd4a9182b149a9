"""Settle which of the candidate files and which libraries the manifest lists. `take_survey` has the steps."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from fortlane.build.logs.arguments import FORTRAN
from fortlane.build.logs.reading import WHOLE_LOG
from fortlane.build.toolchain import Toolchain
from fortlane.cli.init.candidates import Candidates
from fortlane.cli.init.folders import without_unused_folders
from fortlane.cli.init.inventory import Inventory
from fortlane.cli.init.libraries import link_words
from fortlane.cli.init.needs import apparent_names
from fortlane.cli.init.notes import notes
from fortlane.cli.init.plain_sources import widened
from fortlane.cli.init.recipe import Recipe
from fortlane.cli.init.selection import Selection
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.errors import ManifestError

# What older compilers and those of other vendors accept, by gfortran's complaint.
_LENIENCE = {
    r"Line truncated": "-ffree-line-length-none",
    r"(Type|Rank) mismatch (between actual argument|in argument)": "-fallow-argument-mismatch",
    r"-fno-allow-invalid-boz|BOZ": "-fallow-invalid-boz",
}


@dataclass(frozen=True)
class Survey:
    """The `recipe` of a manifest, its `program` with the `main` one, and `notes` on the choices."""

    candidates: Candidates
    recipe: Recipe
    program: Program
    main: Unit | None
    is_main_callable: bool
    notes: list[str]


def take_survey(candidates: Candidates, path: Path, toolchain: Toolchain) -> Survey:
    inventory = Inventory(path, toolchain, candidates.depends)
    selection = Selection(candidates, inventory)
    if not candidates.is_logged:
        selection = _with_closure(selection, inventory)
    elif not (candidates.is_linked and (candidates.link or candidates.depends)):
        _check_log_is_whole(selection)
    selection = _with_libraries(selection, inventory)
    selection.check_readable()
    selection = _accepted(selection, inventory)

    candidates, program = selection.candidates, inventory.program(selection.chosen)
    files = dict.fromkeys(map(inventory.with_added_flags, without_unused_folders(selection.chosen)))
    recipe = Recipe(path, candidates.root, list(files), inventory.depends, link_words(candidates.link, toolchain))
    units = selection.main.source.units if selection.main and selection.main.source else ()
    main = next((unit for unit in units if unit.kind == "program"), None)
    is_callable = candidates.is_linked or selection.is_whole
    return Survey(candidates, recipe, program, main, is_callable, list(notes(selection, inventory, program)))


def _with_closure(selection: Selection, inventory: Inventory) -> Selection:
    """Return the closure of a main program that was named, from the nearest folders that complete it."""
    if selection.main and selection.main.file in selection.candidates.wanted:
        for candidates in widened(selection.candidates, selection.main.path):
            selection = Selection(candidates, inventory)
            if selection.is_whole and not selection.needs.may_lack_functions(selection.chosen):
                break
    return selection


def _check_log_is_whole(selection: Selection) -> None:
    """Raise if a file beside those of a log defines what they lack."""
    logged = {file.path for file in selection.candidates.all}
    lacking = selection.needs.lacking_in(selection.chosen)
    folders = {path.parent for path in logged} if lacking else ()
    for path in sorted({path for folder in folders for path in folder.iterdir()} - logged):
        if path.suffix.lower() in FORTRAN and path.is_file() and (found := lacking & apparent_names(path)):
            cause = f"the log is cut short or of a partial build: it lacks {path.name}, which has `{min(found)}`."
            raise ManifestError(cause, remedy=WHOLE_LOG)


def _with_libraries(selection: Selection, inventory: Inventory) -> Selection:
    """Return the selection under the libraries that its files use, unless a link line has named them all."""
    candidates = selection.candidates
    used = [] if candidates.is_linked else selection.needs.libraries(selection.chosen)
    if added := [name for name in used if name not in inventory.depends and name not in " ".join(candidates.link)]:
        inventory.add(depends=added)
        return Selection(candidates, inventory)
    return selection


def _accepted(selection: Selection, inventory: Inventory) -> Selection:
    """Return a selection that the compiler accepts, with more lenient flags or without files that nothing needs."""
    errors = dict(inventory.rejected(selection.chosen))
    causes = "\n".join(error.cause for error in errors.values())
    given = {flag for file in errors if file.source for flag in file.source.dialect.flags}
    if added := [flag for pattern, flag in _LENIENCE.items() if re.search(pattern, causes) and flag not in given]:
        inventory.add(flags=added)
        return _accepted(Selection(selection.candidates, inventory), inventory)
    for file, error in errors.items():
        if file in selection.needed or not selection.main:
            raise error
        selection.drop(file, f"the main program does not use it, and {error.at} has an error")
    return selection
