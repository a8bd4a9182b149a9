"""Follow the commands of a build, and find what each of its objects, libraries and programs is made from."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fortlane.build.logs.arguments import (
    FORTRAN,
    LINKED,
    MAX_NESTING,
    anchored,
    compile_flags,
    configured,
    expanded,
    is_input,
    is_source,
    joined_options,
    libraries_behind,
)
from fortlane.build.logs.shell import Command, Log
from fortlane.build.logs.vendors import LENIENT, for_gcc, last_of_each
from fortlane.build.logs.words import SUBSTITUTION
from fortlane.build.suffixes import C_SUFFIXES, FIXED_FORM
from fortlane.errors import Location, ManifestError

_GNU = re.compile(r"(.*-)?(gfortran|f95|f77|gcc|g\+\+|cc|c\+\+|cpp)(-(mp-)?[\d.]+)?")
_OTHER = re.compile(
    r"ifort|ifx|ic[cx]|icp[cx]|nv(fortran|c|c\+\+|cc)|pg(f\d+|fortran|cc|c\+\+)|mpii\w+|(amd|arm)?flang.*"
)
_WRAPPER = re.compile(
    r"(mpi\w*(f\d\d|fort|fc|ifx|cc|CC|cxx|c\+\+|ic[cx]|icp[cx])|h5p?(fc|cc|c\+\+)|ftn|CC)([.-][\w.]+)?"
)
_ALSO = re.compile(r"clang(\+\+)?(-\d+)?|(mp)?xl[fc].*|crayftn|frt(px)?|nagfor|g77|g95|f90|fc|lfortran|fpp|ld")
_COMPILERS = (_GNU, _OTHER, _WRAPPER, _ALSO)
_SITE_WRAPPER = re.compile(r"fort|f77|f9[05]|fc|ftn")
_LAUNCHER = re.compile(
    r"\w+=.*|(.*/)?(s?ccache|distcc|env|time|nice|exec|(ba|da)?sh|libtool|scorep)"
    r"|--(tag|mode)=.*|--(silent|quiet)"
)
_TRACE = "Log the commands as they run: `bash -x build.sh 2> build.log`, or `make -B SHELL='bash -x' 2> build.log`."
_READS_ONLY = ("echo", "printf", "rm", "test", "[", "touch", "chmod", "mkdir", "cmake", "ninja")


@dataclass(frozen=True)
class Compilation:
    """One source with its flags for GCC, in which paths are absolute. `cpp` has those of a separate preprocessor."""

    path: Path
    flags: tuple[str, ...] = ()
    cpp: tuple[str, ...] | None = None
    depends: tuple[str, ...] = ()
    at: Location | None = field(default=None, compare=False)
    lost: tuple[str, ...] = field(default=(), compare=False)  # the flags that could not be carried over
    object: Path | None = field(default=None, compare=False)  # if GCC makes one

    @property
    def is_fortran(self) -> bool:
        return self.path.suffix.lower() not in C_SUFFIXES

    @property
    def is_built(self) -> bool:
        """Whether GCC has compiled it since it was last changed."""
        times = [path.stat().st_mtime for path in (self.path, self.object) if path and path.is_file()]
        return len(times) == 2 and times[0] <= times[1]


@dataclass
class Product:
    """An object, a library or a program. The linker takes all of `whole`, and of `members` what those need."""

    whole: list[Compilation] = field(default_factory=list)
    members: list[Compilation] = field(default_factory=list)
    link: list[str] = field(default_factory=list)  # the libraries and objects that the log does not make
    depends: list[str] = field(default_factory=list)

    def add(self, other: Product, as_members: bool = False) -> None:
        (self.members if as_members else self.whole).extend(other.whole)
        self.members += other.members
        self.link += other.link
        self.depends += other.depends


@dataclass
class Steps:
    """What the commands of a build make, by real path."""

    compilations: list[Compilation] = field(default_factory=list)
    products: dict[str, Product] = field(default_factory=dict)
    programs: dict[Path, Product] = field(default_factory=dict)
    libraries: dict[Path, Product] = field(default_factory=dict)
    named_libraries: list[str] = field(default_factory=list)  # those of a build whose link lines are unknown
    unfinished: Location | None = None  # the last command, if it is a compiler's or an archiver's and makes no sense
    may_be_cut: bool = False  # whether the log stops before its build seems to have ended
    _derived: dict[str, Compilation] = field(default_factory=dict)  # copies, and the output of preprocessors
    _in_branches: dict[tuple[str, str], Compilation] = field(default_factory=dict)  # by object and source

    def follow(self, command: Command, depth: int = 0) -> None:
        words = list(command.words)
        while words and _LAUNCHER.fullmatch(words[0]):
            del words[0]
        if not words:
            return
        name, self.unfinished = os.path.basename(words[0]), None
        is_archiver = re.fullmatch(r"(.*-|xi)?ar(-\d+)?", name)
        is_compiler = any(pattern.fullmatch(name) for pattern in _COMPILERS)
        is_compiler |= bool(_SITE_WRAPPER.search(name)) and "-c" in words and any(map(is_source, words))
        if command.unknown and (is_archiver or is_compiler or ("$" in name and any(map(is_source, words)))):
            raise ManifestError(
                f"only a run shows the value of the shell variable {command.unknown}.", command.at, _TRACE
            )
        if is_archiver:
            self._archiver(list(expanded(words[1:], command, depth)), command)
        elif is_compiler:
            self._compiler(name, joined_options(expanded(words[1:], command, depth)), command)
        elif "cmake_link_script" in words[:-1]:
            self.follow_script(command.folders[0] / words[words.index("cmake_link_script") + 1], command, depth)
        elif name in ("cp", "mv", "ln"):
            self._copy([word for word in words[1:] if not word.startswith("-")], command.folders[0])
        else:  # it may change what a preprocessor wrote
            for word in (command.output, *(words[1:] if name not in _READS_ONLY else ())):
                self._derived.pop(_key(command.folders[0], word), None)

    def follow_script(self, script: Path, command: Command, depth: int = 0) -> None:
        if script.is_file() and depth < MAX_NESTING:
            for inner in Log(os.fsdecode(script.read_bytes()), str(script), command.folders[0]).commands():
                self.follow(inner, depth + 1)

    def _copy(self, words: list[str], folder: Path) -> None:
        for word in words[:-1]:
            target = os.path.join(words[-1], os.path.basename(word)) if (folder / words[-1]).is_dir() else words[-1]
            source, copy = _key(folder, word), _key(folder, target)
            if source in self.products:
                self.products[copy] = self.products[source]
            elif source in self._derived:
                self._derived[copy] = self._derived[source]
            elif os.path.isfile(source) and not os.path.exists(copy):
                self._derived[copy] = Compilation(Path(source))

    def _archiver(self, words: list[str], command: Command) -> None:
        files = [word for word in words[1:] if not word.startswith("-")]
        if not words or not re.search("[rq]", words[0]):
            return
        if len(files) < 2 or not LINKED.fullmatch(files[-1]):
            self.unfinished = command.at
            return
        folder = self._folder_of(files[1], command)
        archive = self.products.setdefault(_key(folder, files[0]), Product())
        archive.add(self._inputs(files[1:], folder), as_members=True)
        self.libraries[Path(_key(folder, files[0]))] = archive

    def _compiler(self, name: str, options: list[str], command: Command) -> None:
        files = [word for word in options if not word.startswith("-") and not SUBSTITUTION.fullmatch(word)]
        files += [command.input] * bool(command.input)
        output = next((word[2:] for word in options if word.startswith("-o") and word != "-openmp"), "")
        is_preprocessor = name.endswith(("cpp", "fpp")) or "-E" in options or "-EP" in options
        if "-fsyntax-only" in options or {"-M", "-MM", "-S", "--version"} & {*options}:
            return
        if not files or not (is_preprocessor or is_input(files[-1])):
            self.unfinished = command.at
        if not files:
            self._derived.pop(_key(command.folders[0], output or command.output), None)
            return
        folder = self._folder_of(files[0], command)
        files = [match for word in files for match in self._matches(word, folder)]
        depends = tuple(libraries_behind(name, options))
        if is_preprocessor:
            self._preprocessor(name, options, files[0], output or command.output or "".join(files[1:2]), folder)
            return
        sources = [word for word in files if is_source(word, options)]
        linked = Product(depends=list(depends))
        for word in sources:
            made = _key(folder, output if output and "-c" in options else f"{Path(word).stem}.o")
            compilation = self._compilation(name, options, word, folder, command.at)
            is_checked = _GNU.fullmatch(name) or (_WRAPPER.fullmatch(name) and LENIENT[-1] not in compilation.flags)
            compilation = replace(compilation, depends=depends, object=Path(made) if is_checked else None)
            if command.is_conditional and self._in_branches.setdefault((made, word), compilation) != compilation:
                raise ManifestError(f"two branches of the script compile {word} differently.", command.at, _TRACE)
            self.compilations.append(compilation)
            linked.whole.append(compilation)
            if "-c" in options:
                self.products[made] = Product([compilation])
        if "-c" not in options and (sources or any(map(LINKED.fullmatch, files))):
            rest = [word for word in options if word.startswith(("-l", "-L")) or word in files or word == "-mkl"]
            linked.add(self._inputs([word for word in rest if word not in sources], folder))
            self._link(linked, Path(_key(folder, output or "a.out")), "-shared" in options or "-r" in options)

    def _link(self, linked: Product, path: Path, is_shared: bool) -> None:
        if is_shared or LINKED.fullmatch(path.name):
            library = Product()
            library.add(linked, as_members=True)
            self.products[str(path)] = self.libraries[path] = library
        else:
            self.programs[path] = linked

    def _inputs(self, words: Sequence[str], folder: Path) -> Product:
        found, searched = Product(), [folder / word[2:] for word in words if word.startswith("-L")]
        for word in (match for pattern in words for match in self._matches(pattern, folder)):
            named = [place / f"lib{word[2:]}.{end}" for place in searched for end in ("so", "a")]
            keys = [_key(folder, str(path)) for path in named] if word.startswith("-l") else [_key(folder, word)]
            if product := next((self.products[key] for key in keys if key in self.products), None):
                found.add(product)
            elif word.startswith("-") or LINKED.fullmatch(word):
                found.link.append(anchored(word, folder) if word.startswith("-") else os.path.abspath(folder / word))
        return found

    def _preprocessor(self, name: str, options: list[str], source: str, output: str, folder: Path) -> None:
        path, key = Path(os.path.abspath(folder / source)), _key(folder, output)
        flags, _ = for_gcc(compile_flags(options, folder), False, True)
        flags = [flag for flag in flags if re.fullmatch(r"-[DUIx].*|-C|-traditional.*|-include .*|-fopenmp", flag)]
        language = next((flag[2:] for flag in flags if flag.startswith("-x")), "")
        is_fortran = language.startswith("f") or (not language and path.suffix.lower() in FORTRAN)
        if _key(folder, source) in self._derived:
            self._derived.pop(key, None)
        elif is_fortran and not name.endswith("cpp"):  # Fortran's own preprocessor
            self._derived[key] = Compilation(path, (*(flag for flag in flags if flag[1] in "DUI"), "-cpp"))
        else:
            self._derived[key] = Compilation(path, ("-nocpp",), tuple(flags))

    def _compilation(self, name: str, options: list[str], word: str, folder: Path, at: Location) -> Compilation:
        path = Path(os.path.abspath(folder / word))
        is_fortran = path.suffix.lower() not in C_SUFFIXES
        flags, lost = for_gcc(compile_flags(options, folder), is_fortran, bool(_GNU.fullmatch(name)))
        lost += [word for word in options if SUBSTITUTION.search(word) and not configured(word)]
        if not any(pattern.fullmatch(name) for pattern in _COMPILERS):
            lost.append(f"those that {name} adds")
        if is_fortran:
            # MPICH's wrapper adds this flag, and the compiler finds modules in its working folder too.
            lenient = LENIENT if _OTHER.fullmatch(name) else LENIENT[1:2] if "mpi" in name or name == "ftn" else ()
            flags = [*lenient, *flags, f"-I{folder}"]
        if not (origin := self._derived.get(_key(folder, word))):
            return Compilation(path, tuple(last_of_each(flags)), at=at, lost=tuple(lost))
        is_fixed = path.suffix.lower() in FIXED_FORM
        form = "-ffixed-form" if is_fixed else "-ffree-form"
        is_same_form = origin.path.suffix.lower() in FORTRAN and (origin.path.suffix.lower() in FIXED_FORM) == is_fixed
        again = ["-cpp"] * (path.suffix.startswith(".F") or "-cpp" in flags)
        flags = [*[form] * (not is_same_form), *flags, *origin.flags, *again, f"-I{path.parent}"]
        return Compilation(origin.path, tuple(last_of_each(flags)), origin.cpp, at=at, lost=tuple(lost))

    def _folder_of(self, word: str, command: Command) -> Path:
        def has(folder: Path) -> bool:
            key = _key(folder, word)
            return key in self.products or key in self._derived or os.path.exists(key)

        return next(filter(has, command.folders), command.folders[0])

    def _matches(self, word: str, folder: Path) -> list[str]:
        """Return the files that a pattern names, or the objects that will be there when the build has run."""
        if word.startswith("-") or not re.search(r"[*?]", word):
            return [word]
        pattern = Path(_key(folder, word))
        made = [key for key in self.products if Path(key).match(str(pattern))]
        return made or sorted(glob.glob(word, root_dir=folder)) or [word]


def _key(folder: Path, word: str) -> str:
    return os.path.realpath(folder / word.replace("\0", ""))
