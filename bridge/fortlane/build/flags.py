"""The one table of compiler flags."""

from __future__ import annotations

import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Group = Literal["user", "reference", "kernel", "complex", "call", "conversion", "probe", "support", "glue"]
X86 = platform.machine() == "x86_64"

# Line tables give a `stop` its line. Merging the tails of two branches would give it the other one's.
# addr2line 2.40 names the wrong file in version 5 tables.
LINES = ["-gdwarf-4", "-g1", "-fno-crossjumping", "-fno-tree-tail-merge"]
SHARED = ["-fPIC", "-fno-semantic-interposition", "-fdiagnostics-color=never", "-fno-diagnostics-show-caret"]
# GCC 12 may base an address on zero, take that for a null access, and drop the routine as one with no effect.
SHARED += ["-fno-delete-null-pointer-checks"]
# What a bundle may be built for, in place of this very processor.
LEVELS = ("x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4") if X86 else ()
WIDEST = ["-mprefer-vector-width=512"] if X86 else []
KERNEL = ["-O2", *WIDEST, "-fopenmp", "-ftree-vectorize", "-fno-trapping-math", "-fno-math-errno"]
# Threaded jumps turn a `merge` into branches, which vectorise badly or not at all.
KERNEL += ["-fno-thread-jumps"]
# A lane array that `memcpy` fills in narrow pieces stalls the wide loads that follow.
KERNEL += ["-fno-tree-loop-distribute-patterns"]
# These only shorten the build: few loops have a remainder, and lane arrays never alias.
KERNEL += ["--param=vect-epilogues-nomask=0", "--param=sccvn-max-alias-queries-per-access=50"]
KERNEL += ["--param=dse-max-alias-queries-per-store=16"]
# Plain loads beat the processor's gather instruction. In GCC 12.2 the last name covers only 8 lanes or more.
KERNEL += ["-mtune-ctrl=^use_gather_2parts,^use_gather_4parts,^use_gather"] if X86 else []
# The compiler rounds a library function of a constant correctly, which the library need not.
UNFOLDED = ["-frounding-math"]
EXACT = ["-ffp-contract=off"]
FAST = ["-ffp-contract=fast", "-freciprocal-math", "-fno-signed-zeros", "-fassociative-math"]
# GCC fuses complex products in spite of -ffp-contract=off.
UNFUSED = ["-mno-fma", "-mno-avx512f"] if X86 else []
OPENMP_NAMES = ["-funderscoring", "-fno-second-underscore"]  # as libgomp spells those of `omp_lib`
GENERATED = ["-ffree-line-length-none", "-w"]
DEBUG = ["-g", "-fcheck=bounds,do,mem,pointer"]
LINK = ["-shared", "-fopenmp", "-pthread", "-Wl,-Bsymbolic", "-Wl,-z,defs", "-Wl,--warn-unresolved-symbols"]
WRAPPED = [
    "malloc",
    "free",
    "realloc",
    *(f"_gfortran_{name}" for name in ("stop_numeric", "stop_string", "error_stop_numeric", "error_stop_string")),
    *(
        f"_gfortran_{name}"
        for name in ("runtime_error", "runtime_error_at", "os_error_at", "exit_i4", "exit_i8", "abort")
    ),
    *(f"_gfortran_pause_{name}" for name in ("numeric", "string")),
    *(f"_gfortran_st_{name}" for name in ("open", "close", "inquire", "rewind", "backspace", "endfile", "flush")),
    *(f"_gfortran_st_{name}" for name in ("read", "read_done", "write", "write_done", "wait_async")),
]

# Of the user's flags: those that decide layouts and symbols, so that shims need them too.
_ABI = re.compile(
    r"-f(no-)?(default-.*|real-\d+-real-\d+|integer-4-integer-8|f2c|underscoring|second-underscore|pack-derived"
    r"|align-commons|dollar-ok|dec.*|short-enums|cray-pointer|coarray=.*|allow-leading-underscore|openmp)|-I.*|-m.*"
)
# Those that decide how one file calls another, so that all must have them.
_CONVENTION = re.compile(r"-f(no-)?(f2c|underscoring|second-underscore)")
# Those that would break exact maths, the patches in the copies, or the layout of the build.
_DROPPED = re.compile(
    r"-Werror.*|-pedantic-errors|-f(fast-math|unsafe-math-optimizations|associative-math|reciprocal-math"
    r"|finite-math-only|no-protect-parens|no-signed-zeros|cx-limited-range|lto.*|fixed-form|free-form|syntax-only)"
    r"|-(no)?cpp|-[DUJ].*|-l.*|-L.*"
)
# What a makefile's rule says about its outputs. The preprocessor would obey them too.
_OUTPUTS = re.compile(r"-c|-o(?!penmp).*|-M[MDPG]*|-M[FTQ].*")
_REPLACED = {"-Ofast": "-O3", "-std=f95": "-std=f2008", "-std=f2003": "-std=f2008"}


@dataclass(frozen=True)
class Flags:
    """`fflags` has been through `anchored`. `intrinsic_modules` is the compiler's own folder of them."""

    fflags: tuple[str, ...]
    intrinsic_modules: Path
    fast: bool
    debug: bool
    march: str

    def of(self, group: Group) -> list[str]:
        # The header that names the vector maths library is found on the standard include path.
        scalar_maths = ["-nostdinc", "-fintrinsic-modules-path", str(self.intrinsic_modules)]
        exact = [*EXACT, *scalar_maths]
        debug = DEBUG if self.debug else []
        own = [_REPLACED.get(flag, flag) for flag in self.fflags if not _DROPPED.fullmatch(flag)]
        target = f"-march={self.march}" if X86 else "-mcpu=native"
        if self.march != "native":
            own = [target if flag.startswith("-march=") else flag for flag in own]
        abi = [flag for flag in own if _ABI.fullmatch(flag)]
        sanitizers = [flag for flag in own if flag.startswith("-fsanitize=")]
        convention = [flag for flag in own if _CONVENTION.fullmatch(flag)]
        maths = FAST if self.fast else [*exact, *UNFOLDED]
        kernel = [target, *KERNEL, *convention, *maths, *GENERATED, *debug, *sanitizers]
        # A jump out of a routine would leave its recursion check set.
        user = ["-O2", *own, *exact, *debug, "-fcheck=no-recursion"]
        table = {
            "user": user,
            "reference": [*user, *UNFOLDED, *UNFUSED, "-ffrontend-optimize"],  # see Op.delicate
            "kernel": kernel,
            "complex": kernel if self.fast else [*kernel, *UNFUSED],
            "call": ["-O2", *abi, *exact, *GENERATED],
            "conversion": ["-O3", *abi, *GENERATED],
            "probe": ["-O0", *abi, *GENERATED],
            "support": ["-O2", *convention, *OPENMP_NAMES, "-fopenmp", "-fstack-arrays", *exact, *GENERATED],
            "glue": ["-O2", "-fopenmp", "-pthread", "-fno-plt", *["-mtls-dialect=gnu2"] * X86],
        }
        return [*LINES, *table[group], *SHARED]


def link_flags() -> list[str]:
    return [*LINK, *(f"-Wl,--wrap={symbol}" for symbol in WRAPPED)]


def libraries(fflags: Sequence[str], link: Sequence[str]) -> list[str]:
    """What follows the objects. Fast maths on a link line would switch off subnormal numbers for all of Python."""
    words = [*(flag for flag in fflags if re.fullmatch(r"-[lL].+|--coverage|-fopenacc|-fsanitize=.*", flag)), *link]
    words = [word for word in words if word not in ("-ffast-math", "-Ofast", "-funsafe-math-optimizations")]
    folders = [word[2:] for word in words if word.startswith("-L")]
    folders += [str(Path(word).parent) for word in words if re.fullmatch(r"/.*\.so[.\d]*", word)]
    return [*words, *(word for folder in folders for word in ("-Xlinker", f"-rpath={folder}"))]


def library_files(words: Sequence[str]) -> list[Path]:
    """The archives and objects that a link line may copy from, whether or not they exist."""
    folders = [Path(word[2:]) for word in words if word.startswith("-L")]
    named = [folder / f"lib{word[2:]}.a" for word in words if word.startswith("-l") for folder in folders]
    return [*named, *(Path(word) for word in words if word.startswith("/") and word.endswith((".a", ".o")))]


def anchored(words: Sequence[str], folder: Path) -> tuple[str, ...]:
    """The same flags with each value joined to its option, each path made absolute, and no outputs named."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] in ("-I", "-L", "-J", "-D", "-U", "-l", "-o", "-MF", "-MT", "-MQ"):
            joined[-1] += word
        else:
            joined.append(word)

    def absolute(word: str) -> str:
        if word.startswith(("-I", "-L")):
            return f"{word[:2]}{folder / word[2:]}"
        return str(folder / word) if not word.startswith("-") and (folder / word).is_file() else word

    return tuple(absolute(word) for word in joined if not _OUTPUTS.fullmatch(word))
