"""What some files need that none of them supplies."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from fortlane.cli.init.libraries import providers
from fortlane.cli.init.symbols import Symbols
from fortlane.compiler.frontend.read.prebuilt import shadowed
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.standard_modules import STANDARD_MODULES

_INTRINSIC_MODULES = {*STANDARD_MODULES, "omp_lib", "omp_lib_kinds", "ieee_exceptions", "ieee_features", "openacc"}
_HEADER = re.compile(r"(?m)^[ \t]*(?:(module)|(?:(?:pure|elemental|recursive)[ \t]+)*subroutine)[ \t]+(\w+)")


class Needs:
    """The names that `files` use and do not define, apart from the compiler's own."""

    def __init__(self, files: Sequence[Symbols], compiler: Sequence[str]) -> None:
        self._offered = {name for file in files for name in (*file.offered, *file.inner)}
        called = {name for file in files for name in file.called} - self._offered
        units = [unit for file in files if file.source for unit in file.source.units][:1]
        stand_ins = [Unit("subroutine", name, unit.source, unit.header, None) for name in called for unit in units]
        external = called - shadowed(stand_ins, compiler)
        self._unknown = {name for name in external if not re.match(r"(omp|ieee|c|acc)_", name)}

    def lacking(self, file: Symbols) -> list[str]:
        """Return the modules and subroutines that a file needs, and that neither a source nor a known library has."""
        absent = [
            name for name in sorted(file.modules_used - _INTRINSIC_MODULES) if f"module {name}" not in self._offered
        ]
        modules = [f"module {name}" for name in absent if not _is_compiled(name, file)]
        # A module without source may have any of the subroutines.
        subroutines = sorted(file.called & self._unknown) if len(modules) == len(absent) else []
        return [name for name in (*modules, *subroutines) if not providers([name])]

    def lacking_in(self, files: Iterable[Symbols]) -> set[str]:
        return {name for file in files for name in self.lacking(file)}

    def may_lack_functions(self, files: Iterable[Symbols]) -> bool:
        return any(not providers([name]) for file in files for name in file.functions - self._offered)

    def libraries(self, files: Iterable[Symbols]) -> list[str]:
        """Return the known libraries that some of the files use."""
        return providers({name for file in files for name in self._foreign(file)})

    def _foreign(self, file: Symbols) -> Iterator[str]:
        yield from file.mentioned - self._offered if file.source else ()
        for statement in file.source.statements if file.source and file.source.has_unread_include else ():
            yield from (f"include {name}" for name in re.findall(r"(?i)^include\s*['\"](.*)['\"]", statement.text))


def modules_without_source(program: Program, files: Collection[Symbols]) -> list[str]:
    submodules = {full.partition(":")[2] for full in program.submodules}
    absent = (
        {name for file in files for name in file.modules_used} - _INTRINSIC_MODULES - {*program.modules, *submodules}
    )
    uncompiled = (name for name in absent if not any(_is_compiled(name, file) for file in files))
    return sorted(name for name in uncompiled if not program.prebuilt(name))


def apparent_names(path: Path) -> set[str]:
    """Return the modules and subroutines that a file seems to define, for one that has not been or cannot be read."""
    text = os.fsdecode(path.read_bytes()).lower()
    return {f"{kind} {name}".strip() for kind, name in _HEADER.findall(text)}


def _is_compiled(module: str, file: Symbols) -> bool:
    folders = file.source.dialect.include_folders if file.source else ()
    return any((folder / f"{module}.mod").is_file() for folder in folders)
