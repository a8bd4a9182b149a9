"""Turn the output of a failed build into an error that points at the user's line."""

from __future__ import annotations

import os
import re
from pathlib import Path

from fortlane.abi.layouts import SHIM_PREFIXES
from fortlane.errors import BuildError, Location
from fortlane.runtime.library.failures import quoted_line

MAX_SHOWN = 4
FULL_PREPROCESSOR = (
    "gfortran's preprocessor lacks `##` and variadic macros, and needs each `#` in the first column. "
    'If your build runs the C preprocessor first, give its options: SOURCES("a.F90", cpp="-x assembler-with-cpp").'
)
UNHEEDED_DIRECTIVES = (
    "This file has `#` directives, which its suffix tells gfortran to ignore. "
    'Add -cpp to FFLAGS, or list it as SOURCES("a.f90", cpp="-DX") if your build runs the C preprocessor first.'
)
_ERROR = re.compile(r"^(.+?):(\d+):[\d-]+: (?:Fatal |fatal |internal compiler )?[Ee]rror: (.*)", re.MULTILINE)
# gfortran gives the first of two places a line of its own, and puts the message at the second.
_TWO_PLACES = re.compile(r"^(.+ Error: )\(1\)\n.+?: Error: (.*)", re.MULTILINE)
# Newer linkers give a section and an offset after the line.
_UNDEFINED = re.compile(
    r"^(?:\S*ld\S*: )?(?:(/.+?):(\d+)[^:\n]*(?::\(\S+\))?|.*): (?:warning: )?undefined reference to [`'](.+)'",
    re.MULTILINE,
)
_SHIM_END = re.compile(rf"end subroutine ((?:{'|'.join(SHIM_PREFIXES)})\w+)")
_MEMBER = re.compile(r"! member (\S+)")
_LIBRARY = re.compile(r"cannot find (\S+?):? ")
_DEFINED_TWICE = re.compile(r"^.*multiple definition of [`'](.+?)'.*", re.MULTILINE)
_HALF_TURNS = re.compile(r"(a?(sin|cos|tan)|atan2)pi(f|l|f128)?")
_OPTION = re.compile(r"error: (unrecognized .*)")


class ShimsRejected(BuildError):
    """The user's files compiled, and these shims did not. Each has the compiler's complaint."""

    shims: dict[str, str]


def _is_users(file: str) -> bool:
    """Return whether a file is the user's. Generated ones are compiled by their relative names."""
    return os.path.isabs(file) and os.path.isfile(file)


def compiler_error(output: str, folder: str) -> BuildError:
    """Return the error for the `output` of a failed build of the sources in `folder`."""
    found = _ERROR.findall(_TWO_PLACES.sub(r"\1\2", output))
    causes = [error for error in found if "Cannot open module file" not in error[2]]  # a failed module leaves none
    errors = sorted(causes or found, key=lambda error: not _is_users(error[0]))
    if errors and _is_users(errors[0][0]):
        (file, line, cause), *others = errors[:MAX_SHOWN]
        remedy = "Correct the line, or give FFLAGS the flags of the code's own build."
        if "Cannot open module file" in cause:
            remedy = "Add the module's source to SOURCES, its folder to FFLAGS with -I, or its library to DEPENDS."
        if re.search("mismatch between actual argument at .* and actual argument", cause):
            remedy = "Add -fallow-argument-mismatch to FFLAGS, as `mpif90` does without saying so."
        at = quoted_line(file, int(line))
        if re.search(rf"^{re.escape(file)}:{line}:[\d-]+: internal compiler error", output, re.MULTILINE):
            cause, remedy = f"the compiler crashed here ({cause}).", "Reword the line, or set FC to another release."
        # The compilers of C and C++ write `error`, and gfortran writes `Error`.
        elif re.search(rf"^{re.escape(file)}:{line}:\d+: (fatal )?error", output, re.MULTILINE):
            remedy = "Correct the line, or give CFLAGS or CXXFLAGS the flags of the code's own build."
        elif re.search(rf"^{re.escape(file)}:.*Illegal preprocessor directive", output, re.MULTILINE):
            remedy = UNHEEDED_DIRECTIVES
        elif at.text.lstrip().startswith("#"):
            remedy = FULL_PREPROCESSOR
        also = [f"Also {Location(file, int(line))}: {cause}" for file, line, cause in others if _is_users(file)]
        return BuildError(cause, at, "\n".join([remedy, *also]))
    if option := _OPTION.search(output):
        return BuildError(f"the compiler stopped at an {option[1]}", remedy="Check FFLAGS, the other flags and LINK.")
    if twice := _DEFINED_TWICE.search(output):
        return BuildError(f"the sources define `{twice[1]}` twice.", remedy=f"List only one in SOURCES.\n{twice[0]}")
    if library := _LIBRARY.search(output):
        return BuildError(
            f"the linker cannot find {library[1]}.", remedy="Install it, or add its folder to LINK with -L."
        )
    shown = "\n".join(line for line in output.splitlines() if not line.startswith(("[", "ninja: ")))
    shims = {symbol: cause for file, line, cause in errors for symbol in _shim_at(Path(folder, file), int(line))}
    error = (ShimsRejected if shims else BuildError)(
        f"the build failed:\n{shown[-4000:]}", remedy=f"The generated sources are in {folder}."
    )
    if isinstance(error, ShimsRejected):
        error.shims = shims
    return error


def _shim_at(file: Path, line: int) -> list[str]:
    """Return the shim or probe member, if any, that a line belongs to. What a shim needs stands just above it."""
    lines = file.read_text("utf-8", "replace").split("\n") if file.parent.name == "shims" else []
    symbols = _SHIM_END.findall("\n".join(lines[line - 1 :]))[:1] if "contains" in lines[:line] else []
    members = _MEMBER.findall("\n".join(lines[: line - 1]).rpartition("end subroutine")[2])
    return [f"{symbol}%{members[-1]}" if members else symbol for symbol in symbols]


def undefined_reference(output: str) -> BuildError | None:
    """Return the error for a missing symbol in the linker's `output`, which only warns, since Python's are missing."""
    for file, line, symbol in _UNDEFINED.findall(output):
        if not symbol.startswith(("Py", "_Py")):
            name = symbol.removeprefix("__").replace("_MOD_", "::").removesuffix("_")
            remedy = "Add its source to SOURCES, or its library to LINK or DEPENDS."
            if _HALF_TURNS.fullmatch(symbol):
                remedy = "gfortran takes this intrinsic from the C library, which has it from glibc 2.41 on."
            at = quoted_line(file, int(line)) if _is_users(file) else None
            return BuildError(f"nothing defines `{name}`.", at, remedy)
    return None
