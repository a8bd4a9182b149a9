"""Read all the files of a manifest, each under its own flags."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from typing import TypeVar

from fortlane.build.depends import find_dependencies
from fortlane.build.diagnostics import UNHEEDED_DIRECTIVES
from fortlane.build.flags import Flags, anchored, libraries, main_options
from fortlane.build.toolchain import Toolchain
from fortlane.compiler.frontend.read.c_sources import CSource, read_c_source
from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.frontend.read.listed_sources import Listed
from fortlane.compiler.frontend.read.manifest import Manifest
from fortlane.compiler.frontend.read.source import Source, read_source
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.errors import BuildError, ManifestError
from fortlane.progress import stage

Read = TypeVar("Read")


class Reader:
    """The flags of each file of a manifest, with those of its DEPENDS. `dialect` is that of FFLAGS alone."""

    def __init__(self, manifest: Manifest, toolchain: Toolchain) -> None:
        self.manifest, self._compiler, self._folder = manifest, toolchain.compiler, manifest.path.parent
        languages = dict.fromkeys(["fortran", *(listed.language for listed in manifest.c_sources)])
        self._depends = {language: find_dependencies(manifest.depends, toolchain, language) for language in languages}
        self._shared = cache(self._dialect)  # files with the same flags have one dialect
        self.dialect = self._shared((), None)

    def _dialect(self, flags: tuple[str, ...], cpp: tuple[str, ...] | None) -> Dialect:
        needed = self._depends["fortran"][0]
        words = None if cpp is None else anchored([*cpp, *(f for f in needed if f.startswith("-I"))], self._folder)
        return Dialect(anchored([*self.manifest.fflags, *needed, *flags], self._folder), self._folder, words)

    def dialect_of(self, listed: Listed) -> Dialect:
        dialect = self._shared(listed.flags, listed.cpp)
        if flag := dialect.conflict_with(self.dialect):
            cause = f"`{flag}` decides how files call each other or share data, so it cannot be for some files only."
            raise ManifestError(cause, listed.at, "Move it to FFLAGS.")
        return dialect

    def _c_flags(self, listed: Listed) -> tuple[str, ...]:
        common = self.manifest.cxxflags if listed.language == "cpp" else self.manifest.cflags
        words = anchored([*common, *self._depends[listed.language][0], *listed.flags], self._folder)
        return tuple(word for word in words if not word.startswith("-x"))

    @cached_property
    def libraries(self) -> list[str]:
        """What follows the objects on the link line."""
        fortran = (self.dialect_of(listed).flags for listed in self.manifest.sources)
        lists = dict.fromkeys([self.dialect.flags, *fortran, *map(self._c_flags, self.manifest.c_sources)])
        named = [*self.manifest.link, *(word for _, words in self._depends.values() for word in words)]
        link = [*anchored(named, self._folder), *["-lstdc++"] * ("cpp" in self._depends)]
        return libraries([flag for flags in lists for flag in flags], link)

    def source(self, listed: Listed) -> Source:
        return read_source(listed.path, self.dialect_of(listed), self._compiler, listed.repeat)

    def program(self) -> Program:
        program = Program((), self.dialect, self._compiler)
        for source in _each(self.source, self.manifest.sources):
            try:
                program.add(source)
            except BuildError as error:
                if source.has_unheeded_directives:
                    raise BuildError(error.cause, error.at, UNHEEDED_DIRECTIVES) from None
                raise
        return program

    def c_sources(self, flags: Flags) -> list[CSource]:
        def read(listed: Listed) -> CSource:
            return read_c_source(listed, self._c_flags(listed), flags, self._folder, self._compiler)

        return list(_each(read, self.manifest.c_sources))


def _each(read: Callable[[Listed], Read], files: Sequence[Listed]) -> Iterator[Read]:
    pool = ThreadPoolExecutor(4)  # most of the time goes to the preprocessor
    try:
        for number, (listed, job) in enumerate([(listed, pool.submit(read, listed)) for listed in files], 1):
            stage(f"reading {listed.path.name} ({number} of {len(files)})")
            yield job.result()
    finally:
        pool.shutdown(cancel_futures=True)


def main_flags(program: Program) -> tuple[str, ...]:
    """Return the flags that libgfortran is told of: those of the main program's file, as in the code's own build."""
    mains = [source for source in program.sources if any(unit.kind == "program" for unit in source.units)]
    deciding = {main_options(source.dialect.flags): source for source in mains or program.sources}
    if len(deciding) == 1:
        return next(iter(deciding))
    by_format = {source.dialect.record_format: source for source in deciding.values()}
    if len(by_format) > 1:
        first, second, *_ = (source.path.name for source in by_format.values())
        cause = f"{first} and {second} differ in -fconvert, -frecord-marker or -fmax-subrecord-length."
        raise ManifestError(cause, remedy="These act on the whole program. Move them to FFLAGS, or take them out.")
    return (*main_options(program.dialect.flags), *(flag for flags in by_format for flag in flags))
