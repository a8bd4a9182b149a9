"""The one table of compiler flags."""

from __future__ import annotations

import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fortlane.abi.layouts import MPI_BLOCKS
from fortlane.build.flag_effects import effect_of

Group = Literal[
    "user", "original", "reference", "c", "kernel", "complex", "call", "pooled", "conversion", "probe",
    "support", "main", "glue",
]  # fmt: skip
X86 = platform.machine() == "x86_64"  # of the host, on which a bundle runs too

# Line tables give a `stop` its line. Merging two routines, or the tails of two branches, would give it another's.
# addr2line 2.40 names the wrong file in version 5 tables.
LINES = ["-gdwarf-4", "-g1", "-fno-crossjumping", "-fno-tree-tail-merge", "-fno-ipa-icf"]
SHARED = ["-fPIC", "-fno-semantic-interposition", "-fdiagnostics-color=never", "-fno-diagnostics-show-caret"]
# GCC 12 may base an address on zero, take that for a null access, and drop the routine as one with no effect.
SHARED += ["-fno-delete-null-pointer-checks"]
# What a bundle may be built for, in place of this very processor.
LEVELS = ("x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4") if X86 else ()
KERNEL = ["-O2", "-fopenmp", "-ftree-vectorize", "-fno-trapping-math", "-fno-math-errno"]
# The compiler rounds a library function of a constant correctly, which the library need not.
UNFOLDED = ["-frounding-math"]
EXACT = ["-ffp-contract=off"]
FAST = ["-ffp-contract=fast", "-freciprocal-math", "-fno-signed-zeros", "-fassociative-math"]
# GCC fuses complex products, and real ones that look like them, in spite of -ffp-contract=off.
UNFUSED = ["-mno-fma", "-mno-avx512f"]
# Where GCC 12 vectorises straight code, it drops a conversion to a narrower real if one back follows.
UNPAIRED = ["-fno-tree-slp-vectorize"]
OPENMP_NAMES = ["-funderscoring", "-fno-second-underscore"]  # as libgomp spells those of `omp_lib`
# A constant that overflows must give what the running original gives, and not an error.
GENERATED = ["-ffree-line-length-none", "-w", "-fno-range-check"]
PRIVATE_STATICS = ["-fno-gnu-unique"]  # or all loads would share those of C++ templates and inline functions
DEBUG = ["-g", "-fcheck=bounds,do,mem,pointer"]
LINK = ["-shared", "-fopenmp", "-pthread", "-Wl,-Bsymbolic", "-Wl,-z,defs", "-Wl,--warn-unresolved-symbols"]
# MPI's COMMON blocks stay open to the loader, so that sentinels.c can rebind them.
LINK += [f"-Wl,--export-dynamic-symbol={block}*" for block in MPI_BLOCKS]
WRAPPED = [
    "malloc",
    "free",
    "realloc",
    "GOMP_parallel",
    *("exit", "abort", "__assert_fail", "fork"),
    *(f"_gfortran_{name}" for name in ("stop_numeric", "stop_string", "error_stop_numeric", "error_stop_string")),
    *(
        f"_gfortran_{name}"
        for name in ("runtime_error", "runtime_error_at", "os_error_at", "exit_i4", "exit_i8", "abort")
    ),
    *(f"_gfortran_pause_{name}" for name in ("numeric", "string")),
    *(f"_gfortran_st_{name}" for name in ("open", "close", "inquire", "rewind", "backspace", "endfile", "flush")),
    *(f"_gfortran_st_{name}" for name in ("read", "read_done", "write", "write_done", "wait_async")),
    *(
        f"_gfortran_set_{name}"
        for name in ("args", "options", "fpe", "convert", "record_marker", "max_subrecord_length")
    ),
    *(f"_gfortran_{name}_i{kind}" for name in ("getarg", "get_command", "get_command_argument") for kind in (4, 8)),
    "_gfortran_iargc",
    *(f"_gfortran_{name}" for name in ("system", "system_sub", "execute_command_line_i4", "execute_command_line_i8")),
]
# Names in the sources that change how they are built.
FLAG_READERS = frozenset({"ieee_get_flag", "fetestexcept", "fegetexceptflag"})
MODE_SETTERS = frozenset({"ieee_set_", "fesetround", "feenableexcept", "fesetenv"})
WATCHED = FLAG_READERS | MODE_SETTERS | {"matmul"}

# The user's flags that decide layouts and symbols, so that shims need them too.
_ABI = re.compile(
    r"-f(no-)?(default-.*|real-\d+-real-\d+|integer-4-integer-8|f2c|underscoring|second-underscore|pack-derived"
    r"|align-commons|dollar-ok|dec.*|short-enums|cray-pointer|coarray=.*|allow-leading-underscore|openmp|unsigned)"
    r"|-I.*|-m.*"
)
# Flags of single files that the generated code of all may need, and that give no valid program another meaning.
_PERMISSIVE = re.compile(
    r"-f(dollar-ok|cray-pointer|coarray=single|allow-leading-underscore|openmp|wrapv|no-strict-overflow|signaling-nans"
    r"|no-aggressive-loop-optimizations|unsigned)|-I.*"
)
# The copies of the sources are preprocessed already, and their suffixes give their forms.
_PREPROCESSING = re.compile(r"-f(fixed|free)-form|-(no)?cpp|-[DU].*")
# Those that gfortran's main program passes on to libgfortran.
_FOR_LIBRARY = re.compile(
    r"-std=.*|-W?pedantic|-f(no-)?(dec|sign-zero|bounds-check|check=.*|convert=.*|record-marker=.*|max-subrecord-length=.*)"
)
# What a makefile's rule says about its outputs. The preprocessor would obey them too.
_OUTPUTS = re.compile(r"-c|-o(?!penmp).*|-M[MDPG]*|-M[FTQ].*")
# Options whose value may be the next word, and what joins the two.
_JOINERS = dict.fromkeys(("-I", "-L", "-J", "-D", "-U", "-l", "-o", "-x", "-B", "-MF", "-MT", "-MQ"), "")
_JOINERS |= dict.fromkeys(("-isystem", "-iquote", "-idirafter", "-isysroot"), "")
_JOINERS |= dict.fromkeys(("--param", "--sysroot", "-fintrinsic-modules-path"), "=")
_SPELLINGS = {
    "--openmp": ["-fopenmp"],
    "-xf95": ["-nocpp"],
    "-xf95-cpp-input": ["-cpp"],
    "-xf77": ["-nocpp", "-ffixed-form"],
    "-xf77-cpp-input": ["-cpp", "-ffixed-form"],
    "-xnone": [],
}
_REPLACED = {"-Ofast": "-O3", "-std=f95": "-std=f2008", "-std=f2003": "-std=f2008"}


@dataclass(frozen=True)
class Flags:
    """The flags of one build, from the user's `fflags`, which have been through `anchored`, and the variant.

    `intrinsic_modules` is the compiler's own folder of them, and `architecture` the one that it compiles for.
    `mentioned` holds those of WATCHED that the sources name, and `of_files` the flags of any single Fortran file.
    """

    fflags: tuple[str, ...]
    intrinsic_modules: Path
    fast: bool
    debug: bool
    march: str
    architecture: str
    mentioned: frozenset[str] = frozenset()
    regroups: bool = False  # whether an op has a sum or product that only an optimising front end spells as it does
    of_files: tuple[str, ...] = ()
    of_main: tuple[str, ...] = ()  # those that libgfortran is told of
    has_c: bool = False

    @property
    def reads_flags(self) -> bool:
        """Return whether the sources may ask which floating-point exceptions have occurred."""
        return bool(self.mentioned & FLAG_READERS)

    @property
    def is_cross(self) -> bool:
        """Return whether the code is for another family of processors than this machine's."""
        return self.architecture != platform.machine()

    def of(self, group: Group, given: Sequence[str] | None = None) -> list[str]:
        """Return the flags for a file of `group`. Those that it was `given` take the place of `fflags`."""
        if given is None:
            shared = () if group in ("user", "original", "reference") else filter(_PERMISSIVE.fullmatch, self.of_files)
            given = (*self.fflags, *(flag for flag in shared if flag not in self.fflags))
        # The header that names the vector maths library is found on the standard include path.
        scalar_maths = ["-nostdinc", "-fintrinsic-modules-path", str(self.intrinsic_modules)]
        exact = [*EXACT, *scalar_maths]
        debug = DEBUG if self.debug else []
        own = [_REPLACED.get(flag, flag) for flag in given if _is_compiled_with(flag, group)]
        is_x86 = self.architecture == "x86_64"
        target = [] if self.is_cross else [f"-march={self.march}" if is_x86 else "-mcpu=native"]
        unfused = [*UNFUSED * is_x86, *UNPAIRED]
        if self.march != "native":
            own = [f"-march={self.march}" if flag.startswith("-march=") else flag for flag in own]
        abi = [flag for flag in own if _ABI.fullmatch(flag)]
        sanitizers = [flag for flag in own if flag.startswith("-fsanitize=")]
        convention = [flag for flag in own if effect_of(flag) == "convention"]
        forwarded = [flag for flag in own if effect_of(flag) == "forwarded"]
        maths = FAST if self.fast else [*exact, *UNFOLDED]
        kernel = [*target, *KERNEL, *convention, *forwarded, "-fdollar-ok", *maths, *GENERATED, *debug, *sanitizers]
        # A jump out of a routine would leave its recursion check set.
        user = ["-O2", *own, *exact, *debug, "-fcheck=no-recursion"]
        original = [*user, *unfused]
        front_end = ["-ffrontend-optimize"] if self.regroups or "matmul" in self.mentioned else []
        environment = [
            f"-DFORTLANE_READS_FLAGS={int(self.reads_flags)}",
            f"-DFORTLANE_SETS_MODES={int(bool(self.mentioned & MODE_SETTERS))}",
            f"-DFORTLANE_HAS_C={int(self.has_c)}",
        ]
        table = {
            "user": user,
            "original": original,
            "reference": [
                *original,
                *UNFOLDED,
                *front_end,
            ],  # for originals that the compiler would fold in another way
            "kernel": kernel,
            "complex": kernel if self.fast else [*kernel, *unfused],
            "call": ["-O2", *abi, *exact, *GENERATED],
            "pooled": ["-O0", "-ffrontend-optimize", *abi, *exact, *GENERATED],
            "conversion": ["-O3", *abi, *GENERATED],
            "probe": ["-O0", *abi, *GENERATED],
            "support": ["-O2", *convention, *OPENMP_NAMES, "-fopenmp", "-fstack-arrays", *exact, *GENERATED],
            "main": [*self.of_main, "-w"],
            "c": ["-O2", *own, *EXACT, *PRIVATE_STATICS, *["-g"] * self.debug],
            "glue": [*environment, "-O2", "-fopenmp", "-pthread", "-fno-plt", *["-mtls-dialect=gnu2"] * is_x86],
        }
        return [*LINES, *table[group], *SHARED]


def _is_compiled_with(flag: str, group: Group) -> bool:
    return effect_of(flag) != "dropped" and (group == "c" or not _PREPROCESSING.fullmatch(flag))


def main_options(fflags: Sequence[str]) -> tuple[str, ...]:
    return tuple(filter(_FOR_LIBRARY.fullmatch, fflags))


def link_flags() -> list[str]:
    return [*LINK, *(f"-Wl,--wrap={symbol}" for symbol in WRAPPED)]


def libraries(fflags: Sequence[str], link: Sequence[str]) -> list[str]:
    """Return what follows the objects on the link line, from the manifest's `fflags` and `link`.

    Fast maths is dropped, since there it would switch off subnormal numbers for all of Python.
    """
    words = [*(flag for flag in fflags if re.fullmatch(r"-[lL].+|--coverage|-fopenacc|-fsanitize=.*", flag)), *link]
    words = [word for word in words if word not in ("-ffast-math", "-Ofast", "-funsafe-math-optimizations")]
    folders = [word[2:] for word in words if word.startswith("-L")]
    folders += [str(Path(word).parent) for word in words if re.fullmatch(r"/.*\.so[.\d]*", word)]
    return [*words, *(word for folder in folders for word in ("-Xlinker", f"-rpath={folder}"))]


def library_files(words: Sequence[str]) -> list[Path]:
    """Return the archives and objects that a link line of `words` may copy from, whether or not they exist."""
    folders = [Path(word[2:]) for word in words if word.startswith("-L")]
    named = [folder / f"lib{word[2:]}.a" for word in words if word.startswith("-l") for folder in folders]
    return [*named, *(Path(word) for word in words if word.startswith("/") and word.endswith((".a", ".o")))]


def anchored(words: Sequence[str], folder: Path) -> tuple[str, ...]:
    """Return `words` with each value joined to its option, paths made absolute from `folder`, and no outputs named."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] in _JOINERS:
            joined[-1] += _JOINERS[joined[-1]] + word
        else:
            joined.append(word)

    def absolute(word: str) -> str:
        if word.startswith(("-I", "-L")):
            return f"{word[:2]}{folder / word[2:]}"
        return str(folder / word) if not word.startswith("-") and (folder / word).is_file() else word

    plain = (flag for word in joined for flag in _SPELLINGS.get(word, [word]))
    return tuple(absolute(word) for word in plain if not _OUTPUTS.fullmatch(word))
