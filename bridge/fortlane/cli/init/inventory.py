"""Read candidate files as the manifest will have them read, and have the compiler check them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from fortlane.build.flags import Flags
from fortlane.build.logs.steps import Compilation
from fortlane.build.syntax import rejections
from fortlane.build.toolchain import Toolchain
from fortlane.cli.init.recipe import Recipe
from fortlane.cli.init.symbols import Symbols, of_c, of_fortran
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.project_files import untouched_files
from fortlane.compiler.reading import Reader
from fortlane.errors import BuildError, Error
from fortlane.progress import stage


class Inventory:
    """What each file holds under the libraries and flags that the manifest at `path` has been given so far."""

    def __init__(self, path: Path, toolchain: Toolchain, depends: Iterable[str]) -> None:
        self.toolchain, self._path = toolchain, path
        self.depends = list(dict.fromkeys(depends))
        self.not_installed: list[str] = []
        self._flags: tuple[str, ...] = ()
        self._found: dict[Compilation, Symbols | Error] = {}

    def add(self, depends: Sequence[str] = (), flags: Sequence[str] = ()) -> None:
        """Add libraries, or flags for all Fortran files. Either may change what the files hold."""
        self.depends += depends
        self._flags += tuple(flags)
        self._found.clear()

    def with_added_flags(self, file: Compilation) -> Compilation:
        return replace(file, flags=(*file.flags, *self._flags)) if file.is_fortran else file

    def read(self, files: Sequence[Compilation]) -> dict[Compilation, Symbols | Error]:
        """Return the symbols of each file, or the reason why it cannot be read."""
        if unread := [file for file in files if file not in self._found]:
            self._reader, recipe = self._reader_of(files)

            def symbols(file: Compilation) -> Symbols | Error:
                listed = recipe.listed[self.with_added_flags(file)]
                try:
                    return of_fortran(file, self._reader.source(listed)) if file.is_fortran else of_c(file)
                except Error as error:
                    return error

            with ThreadPoolExecutor(4) as pool:  # most of the time goes to the preprocessor
                for number, (file, found) in enumerate(zip(unread, pool.map(symbols, unread), strict=True), 1):
                    stage(f"reading {file.path.name} ({number} of {len(unread)})")
                    self._found[file] = found
        return {file: self._found[file] for file in files}

    def _reader_of(self, files: Sequence[Compilation]) -> tuple[Reader, Recipe]:
        """Return a reader that does without the libraries that are not installed."""
        while True:
            installed = [name for name in self.depends if name not in self.not_installed]
            recipe = Recipe(self._path, self._path.parent, [*map(self.with_added_flags, files)], installed)
            try:
                return Reader(recipe.manifest(), self.toolchain), recipe
            except BuildError as error:
                if not (absent := [name for name in installed if f"`{name}`" in error.cause]):
                    raise
                self.not_installed.append(absent[0])

    def program(self, files: Iterable[Symbols]) -> Program:
        return Program((file.source for file in files if file.source), self._reader.dialect, self.toolchain.compiler)

    def rejected(self, files: Collection[Symbols]) -> Iterator[tuple[Symbols, BuildError]]:
        """Yield the files that the compiler rejects, apart from those that lack only a library."""
        toolchain, program = self.toolchain, self.program(files)
        flags = Flags(program.dialect.flags, toolchain.file("finclude"), False, False, "native", toolchain.architecture)
        copies = untouched_files(program, self._reader.manifest)
        origins = dict(zip((copy.path for copy in copies), (file for file in files if file.source), strict=True))
        # The modules of the others are where the build has put them.
        unbuilt = [copy for copy in copies if not origins[copy.path].file.is_built]
        for copy, error in rejections(unbuilt, flags, toolchain):
            lacks_header = self.not_installed and "included file" in error.cause
            if "Cannot open module file" not in error.cause and not lacks_header:
                yield origins[copy.path], error
