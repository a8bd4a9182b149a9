"""What the arguments of a compiler's command are: files, options with their values, and libraries."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from fortlane.build.logs.shell import Command
from fortlane.build.logs.words import SUBSTITUTION
from fortlane.build.suffixes import C_SUFFIXES, FIXED_FORM
from fortlane.errors import ManifestError

FORTRAN = (*FIXED_FORM, ".f90", ".f95", ".f03", ".f08", ".f18")
MAX_NESTING = 8  # of files of arguments and of CMake's scripts
LINKED = re.compile(r".*\.(o|obj|lo|la|a|dylib|so(\.\d+)*)")
_JOINED = ("-o", "-I", "-L", "-J", "-D", "-U", "-l", "-x", "-MF", "-MT", "-MQ")
_SEPARATE = re.compile(r"-(module(-dir)?|include|imacros|isystem|iquote|idirafter|Xlinker|rpath|wrapper|dumpbase)")
_TAKES_VALUE = re.compile(r"--?[a-z][a-z_-]+|-[sheNf]")  # those of one letter are Cray's
# The libraries that a command in backquotes stands for.
_CONFIGURERS = {"nf-config": "netcdf", "nc-config": "netcdf", "mpif": "mpi", "h5fc": "hdf5", "h5pfc": "hdf5"}


def is_source(word: str, options: Sequence[str] = ()) -> bool:
    has_language = any(re.fullmatch(r"-xf\d\d.*|-f(free|fixed)-form", option) for option in options)
    suffix = Path(word).suffix.lower()
    return suffix in (*FORTRAN, *C_SUFFIXES) or (has_language and suffix in (".i", ".i90", ".ii", ".inc", ".src"))


def is_input(word: str) -> bool:
    return is_source(word, ["-xf95"]) or bool(LINKED.fullmatch(word)) or word.endswith((".cu", ".s", ".S"))


def expanded(words: Sequence[str], command: Command, depth: int) -> Iterator[str]:
    """Yield the words, with files of arguments replaced by what they hold."""
    for word in words:
        file = command.folders[0] / word[1:] if word.startswith("@") else None
        if file and depth < MAX_NESTING and file.is_file():
            try:
                yield from expanded(shlex.split(os.fsdecode(file.read_bytes())), command, depth + 1)
            except ValueError as error:
                raise ManifestError(f"{file} cannot be split: {error}.", command.at, "Build again.") from None
        elif file:
            remedy = "Keep such files when you build, as `ninja -d keeprsp` does."
            raise ManifestError(f"the file of arguments {file} is not there, or includes itself.", command.at, remedy)
        else:
            yield word


def joined_options(words: Iterator[str]) -> list[str]:
    """Return the words with each value joined to its option: directly for GCC's short ones, and else after a blank."""
    joined: list[str] = []
    for word in words:
        last = joined[-1] if joined else ""
        is_value = not word.startswith(("-", "$", "`")) and not is_input(word) and not re.search(r"[./*]", word)
        if last in _JOINED:
            joined[-1] += word
        elif _SEPARATE.fullmatch(last) or (is_value and _TAKES_VALUE.fullmatch(last) and last[:2] not in _JOINED):
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return joined


def compile_flags(options: Sequence[str], folder: Path) -> Iterator[str]:
    for option in (re.sub(r"^-(isystem|iquote|idirafter) ?|^-J", "-I", word) for word in options):
        if option.startswith("-include "):
            yield f"-include {os.path.abspath(folder / option.partition(' ')[2])}"
        elif option.startswith("-") and not re.match(r"-[lL]|-Xlinker|-rpath|-q?mkl", option):
            yield anchored(option, folder)


def anchored(option: str, folder: Path) -> str:
    return option[:2] + os.path.abspath(folder / option[2:]) if option.startswith(("-I", "-L")) else option


def configured(word: str) -> list[str]:
    """Return the libraries whose flags a command in backquotes would print."""
    if query := re.search(r"pkg-?conf(?:ig)? ([^`)]*)", word):
        return [name for name in query[1].split() if re.fullmatch(r"\w[\w.+-]*", name)]
    return [library for tool, library in _CONFIGURERS.items() if tool in word]


def libraries_behind(name: str, options: Sequence[str]) -> Iterator[str]:
    yield from ["mpi"] * (name.startswith(("mpi", "h5p")) or name == "ftn")
    yield from ["hdf5"] * name.startswith("h5")
    yield from ["lapack", "blas"] * any(re.match(r"-q?mkl|-lmkl", option) for option in options)
    yield from (library for word in options if SUBSTITUTION.fullmatch(word) for library in configured(word))
