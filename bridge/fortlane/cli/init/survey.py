"""Read the candidate files, settle which of them and which libraries the manifest lists, and have them checked."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from fortlane.build.flags import Flags
from fortlane.build.logs.reading import WHOLE_LOG
from fortlane.build.logs.steps import FORTRAN, Compilation
from fortlane.build.syntax import rejections
from fortlane.build.toolchain import Toolchain
from fortlane.cli.init.candidates import Candidates, listing, surroundings
from fortlane.cli.init.folders import without_unused_folders
from fortlane.cli.init.libraries import link_words, providers
from fortlane.cli.init.recipe import Recipe
from fortlane.cli.init.selection import Selection
from fortlane.cli.init.symbols import Symbols, of_c, of_fortran
from fortlane.compiler.frontend.read.prebuilt import shadowed
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.standard_modules import STANDARD_MODULES
from fortlane.compiler.project_files import untouched_files
from fortlane.compiler.reading import Reader
from fortlane.errors import BuildError, Error, ManifestError
from fortlane.progress import stage

# What older compilers and those of other vendors accept, by gfortran's complaint.
_LENIENCE = {
    r"Line truncated": "-ffree-line-length-none",
    r"(Type|Rank) mismatch (between actual argument|in argument)": "-fallow-argument-mismatch",
    r"-fno-allow-invalid-boz|BOZ": "-fallow-invalid-boz",
}
_INTRINSIC_MODULES = {*STANDARD_MODULES, "omp_lib", "omp_lib_kinds", "ieee_exceptions", "ieee_features", "openacc"}


class Survey:
    """The `recipe` of a manifest, its `program` with the `main` one, and `notes` on the choices."""

    def __init__(self, candidates: Candidates, path: Path, toolchain: Toolchain, main: str | None) -> None:
        self.candidates, self._path, self._toolchain, self._main_name = candidates, path, toolchain, main
        self._depends = dict.fromkeys(candidates.depends, True)  # whether each is installed
        self._added: tuple[str, ...] = ()
        self._read: dict[Compilation, Symbols | Error] = {}
        self._selection = self._select()
        if not candidates.is_logged:
            self._look_around()
        elif not (candidates.is_linked and (candidates.link or candidates.depends)):
            self._check_complete()
        self._add_libraries()
        self.program = self._checked_program()
        self.recipe = self._recipe()
        chosen = self._selection.main
        is_callable = chosen and (candidates.is_linked or not any(map(self._lacking, self._selection.needed)))
        self.main = next(u for u in chosen.source.units if u.kind == "program") if chosen and chosen.source else None
        self.is_main_callable = bool(is_callable)

    def _reader(self, files: Sequence[Compilation]) -> tuple[Reader, Recipe]:
        while True:
            installed = [name for name, is_installed in self._depends.items() if is_installed]
            recipe = Recipe(self._path, self.candidates.root, [*map(self._with_added, files)], installed)
            try:
                return Reader(recipe.manifest(), self._toolchain), recipe
            except BuildError as error:
                if not (absent := [name for name in installed if f"`{name}`" in error.cause]):
                    raise
                self._depends[absent[0]] = False

    def _with_added(self, file: Compilation) -> Compilation:
        return replace(file, flags=(*file.flags, *self._added)) if file.is_fortran else file

    def _read_all(self, files: Sequence[Compilation]) -> None:
        if not (unread := [file for file in files if file not in self._read]):
            return
        reader, recipe = self._reader(self.candidates.all)
        self._last_reader = reader

        def read(file: Compilation) -> Symbols | Error:
            try:
                return (
                    of_fortran(file, reader.source(recipe.listed[self._with_added(file)]))
                    if file.is_fortran
                    else of_c(file)
                )
            except Error as error:
                return error

        with ThreadPoolExecutor(4) as pool:  # most of the time goes to the preprocessor
            for number, (file, found) in enumerate(zip(unread, pool.map(read, unread), strict=True), 1):
                stage(f"reading {file.path.name} ({number} of {len(unread)})")
                self._read[file] = found

    def _select(self) -> Selection:
        candidates = self.candidates
        files = candidates.all
        self._read_all(files)
        found = [symbols for file in dict.fromkeys(files) if isinstance(symbols := self._read[file], Symbols)]
        included = {path for symbols in found if symbols.source for path in symbols.source.dependencies[1:]}
        if not candidates.is_logged:
            found = [symbols for symbols in found if symbols.path not in included]
        self._offered = {name for symbols in found for name in (*symbols.offered, *symbols.inner)}
        self._unknown = self._not_intrinsic(
            {name for symbols in found for name in symbols.called} - self._offered, found
        )
        selection = Selection(candidates, found)
        selection.choose(self._lacking, self._main_name)
        self._unreadable = {
            file.path: error
            for file in (*candidates.wanted, *candidates.optional)
            if isinstance(error := self._read[file], Error) and file.path not in included
        }
        is_whole = bool(selection.main) and not any(map(self._lacking, selection.needed))
        wanted = {file.path for file in candidates.wanted}
        for path, error in self._unreadable.items():
            if path in wanted or candidates.is_logged or not is_whole:
                raise error
        if not any(symbols.source for symbols in selection.chosen):
            raise ManifestError("none of these files is a Fortran source.", remedy="Name files, patterns or folders.")
        return selection

    def _not_intrinsic(self, names: set[str], files: Sequence[Symbols]) -> set[str]:
        units = [unit for symbols in files if symbols.source for unit in symbols.source.units][:1]
        stand_ins = [Unit("subroutine", name, unit.source, unit.header, None) for name in names for unit in units]
        known = shadowed(stand_ins, self._toolchain.compiler)
        return {name for name in names - known if not re.match(r"(omp|ieee|c|acc)_", name)}

    def _lacking(self, file: Symbols) -> list[str]:
        """Return the modules and subroutines that a file needs, and that neither a source nor a known library has."""
        modules = [f"module {name}" for name in sorted(file.modules_used - _INTRINSIC_MODULES)]
        absent = [name for name in modules if name not in self._offered]
        is_compiled = any(self._is_compiled(name.partition(" ")[2], file) for name in absent)
        names = [name for name in absent if not self._is_compiled(name.partition(" ")[2], file)]
        names += [] if is_compiled else sorted(file.called & self._unknown)
        return [name for name in names if not providers([name])]

    def _is_compiled(self, module: str, file: Symbols) -> bool:
        folders = file.source.dialect.include_folders if file.source else ()
        return any((folder / f"{module}.mod").is_file() for folder in folders)

    def _look_around(self) -> None:
        """Take the closure of a main program that was named, from the folders that were and from those around it."""
        candidates, main = self.candidates, self._selection.main
        if not main or main.file not in candidates.wanted:
            return
        candidates.optional, candidates.spare = [], [*candidates.optional, *candidates.spare]
        self._selection = self._select()
        flags = [flag for flag in main.file.flags if flag != "-cpp" or all("-cpp" in f.flags for f in candidates.all)]
        for files in surroundings(candidates, main.path, flags):
            named = {file.path: file for file in files}
            known = {file.path for file in candidates.all}
            candidates.wanted = [_with_folders(file, named.get(file.path)) for file in candidates.wanted]
            candidates.spare += [file for file in files if file.path not in known]
            self._selection = self._select()
            if not any(map(self._lacking, self._selection.chosen)):
                return

    def _check_complete(self) -> None:
        """Raise if a file beside those of a log that links no library defines what they lack."""
        logged = {file.path for file in self.candidates.all}

        wanted = {name for file in self._selection.chosen for name in self._lacking(file)}
        beside = (path for folder in {path.parent for path in logged} for path in sorted(folder.iterdir()) if wanted)
        for path in (
            path for path in beside if path.suffix.lower() in FORTRAN and path not in logged and path.is_file()
        ):
            headers = re.findall(r"(?m)^\s*(module|subroutine)\s+(\w+)", os.fsdecode(path.read_bytes()).lower())
            if found := sorted(wanted & {f"module {name}" if kind == "module" else name for kind, name in headers}):
                cause = f"the log is cut short or of a partial build: it lacks {path.name}, which has `{found[0]}`."
                raise ManifestError(cause, remedy=WHOLE_LOG)

    def _foreign_names(self) -> Iterator[str]:
        for file in self._selection.chosen:
            yield from file.mentioned - self._offered if file.source else ()
            for statement in file.source.statements if file.source and file.source.has_unread_include else ():
                yield from (f"include {name}" for name in re.findall(r"(?i)^include\s*['\"](.*)['\"]", statement.text))

    def _add_libraries(self) -> None:
        if self.candidates.is_linked:
            return
        linked = " ".join(self.candidates.link)
        if added := [
            name
            for name in providers(set(self._foreign_names()))
            if name not in {*self._depends} and name not in linked
        ]:
            self._depends |= dict.fromkeys(added, True)
            self._read_again()

    def _read_again(self) -> None:
        self._read.clear()
        self._selection = self._select()

    def _checked_program(self) -> Program:
        """Return the chosen sources, once the compiler has accepted those that the code's own build has not."""
        while True:
            files = {symbols.source: symbols for symbols in self._selection.chosen if symbols.source}
            program = Program(files, self._last_reader.dialect, self._toolchain.compiler)
            self._missing = sorted(
                name
                for name in {name for file in files.values() for name in file.modules_used} - _INTRINSIC_MODULES
                if name not in program.modules
                and not any(name == full.partition(":")[2] for full in program.submodules)
                and not any(self._is_compiled(name, file) for file in files.values())
                and not program.prebuilt(name)
            )
            errors = dict(self._rejections(program, list(files.values())))
            causes = [error.cause for error in errors.values()]
            lenient = [flag for pattern, flag in _LENIENCE.items() if any(re.search(pattern, c) for c in causes)]
            given = {flag for source in files for flag in source.dialect.flags}
            if added := [flag for flag in lenient if flag not in given]:
                self._added += tuple(added)
                self._read_again()
                continue
            for file, error in errors.items():
                if file in self._selection.needed or not self._selection.main:
                    raise error
                self._selection.drop(file, f"the main program does not use it, and {error.at} has an error")
            kept = (source for source, file in files.items() if file in self._selection.chosen)
            return Program(kept, program.dialect, self._toolchain.compiler) if errors else program

    def _rejections(self, program: Program, files: Sequence[Symbols]) -> Iterator[tuple[Symbols, BuildError]]:
        """Yield the files that the compiler rejects, apart from those that lack only a library."""
        toolchain = self._toolchain
        flags = Flags(program.dialect.flags, toolchain.file("finclude"), False, False, "native", toolchain.architecture)
        copies = untouched_files(program, self._last_reader.manifest)
        origins = {copy.path: file for copy, file in zip(copies, files, strict=True)}
        lacks_library = not all(self._depends.values())
        # The modules of the others are where the build has put them.
        unbuilt = [copy for copy in copies if not origins[copy.path].file.is_built]
        for copy, error in rejections(unbuilt, flags, toolchain):
            if "Cannot open module file" not in error.cause and not (lacks_library and "included file" in error.cause):
                yield origins[copy.path], error

    def _recipe(self) -> Recipe:
        files = dict.fromkeys(map(self._with_added, without_unused_folders(self._selection.chosen)))
        link = link_words(self.candidates.link, self._toolchain)
        return Recipe(self._path, self.candidates.root, list(files), list(self._depends), link)

    @property
    def notes(self) -> Iterator[str]:
        yield from self.candidates.notes
        if lost := list(dict.fromkeys(flag for file in self._selection.chosen for flag in file.file.lost)):
            yield f"These flags could not be carried over. Check whether results depend on them: {', '.join(lost)}"
        reasons = {file.path: reason for file, reason in self._selection.left_out.items()}
        reasons |= {
            path: f"it cannot be read ({error.cause.splitlines()[0]})" for path, error in self._unreadable.items()
        }
        shown = [path for path in reasons if not self.candidates.is_foreign(path)]
        for path in shown[:10]:
            yield f"{os.path.relpath(path, self.candidates.root)} is left out: {reasons[path]}."
        yield from [f"Also left out: {listing([path.name for path in shown[10:]], 20)}."] * bool(shown[10:])
        if absent := [name for name, is_installed in self._depends.items() if not is_installed]:
            yield f"meson cannot find {', '.join(absent)} here. Install what is missing, or name it in LINK instead."
        if self._missing:
            yield (
                f"These modules have no source here: {', '.join(self._missing)}. Add their files to SOURCES, "
                "their folder to FFLAGS with -I, or their library to DEPENDS."
            )


def _with_folders(file: Compilation, guessed: Compilation | None) -> Compilation:
    folders = [flag for flag in (guessed.flags if guessed else ()) if flag.startswith("-I") and flag not in file.flags]
    return replace(file, flags=(*file.flags, *folders))
