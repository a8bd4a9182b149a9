"""Turn the output of a failed build into an error that points at the user's line."""

from __future__ import annotations

import os
import re

from fortlane.errors import BuildError, Location
from fortlane.runtime.failures import source_line

MAX_SHOWN = 4
_ERROR = re.compile(r"^(.+?):(\d+):[\d-]+: (?:Fatal |fatal )?[Ee]rror: (.*)", re.MULTILINE)
_UNDEFINED = re.compile(
    r"^(?:\S*ld\S*: )?(?:(/.+?):(\d+)[^:\n]*|.*): (?:warning: )?undefined reference to [`'](.+)'", re.MULTILINE
)
_LIBRARY = re.compile(r"cannot find (\S+?):? ")
_OPTION = re.compile(r"error: (unrecognized .*)")


def _is_users(file: str) -> bool:
    """Generated files are compiled by their relative names."""
    return os.path.isabs(file) and os.path.isfile(file)


def _at(file: str, line: str) -> Location:
    return Location(file, int(line), source_line(file, int(line)))


def compiler_error(output: str, folder: str) -> BuildError:
    errors = sorted(_ERROR.findall(output), key=lambda error: not _is_users(error[0]))
    if errors and _is_users(errors[0][0]):
        (file, line, cause), *others = errors[:MAX_SHOWN]
        remedy = "Correct the line, or give FFLAGS the flags of the code's own build."
        if "Cannot open module file" in cause:
            remedy = "Add the module's source to SOURCES, its folder to FFLAGS with -I, or its library to DEPENDS."
        also = [f"Also {Location(file, int(line))}: {cause}" for file, line, cause in others if _is_users(file)]
        return BuildError(cause, _at(file, line), "\n".join([remedy, *also]))
    if option := _OPTION.search(output):
        return BuildError(f"the compiler stopped at an {option[1]}", remedy="Check FFLAGS and LINK.")
    if library := _LIBRARY.search(output):
        return BuildError(
            f"the linker cannot find {library[1]}.", remedy="Install it, or add its folder to LINK with -L."
        )
    shown = "\n".join(line for line in output.splitlines() if not line.startswith(("[", "ninja: ")))
    return BuildError(f"the build failed:\n{shown[-4000:]}", remedy=f"The generated sources are in {folder}.")


def undefined_reference(output: str) -> BuildError | None:
    """The linker only warns of these, since Python's own symbols are among them."""
    for file, line, symbol in _UNDEFINED.findall(output):
        if not symbol.startswith(("Py", "_Py")):
            name = symbol.removeprefix("__").replace("_MOD_", "::").removesuffix("_")
            remedy = "Add its source to SOURCES, or its library to LINK or DEPENDS."
            return BuildError(f"nothing defines `{name}`.", _at(file, line) if _is_users(file) else None, remedy)
    return None
