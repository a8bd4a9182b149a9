"""The libraries that some sources need, and the words of a link line that belong in a manifest."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fortlane.build.toolchain import Toolchain

_LINEAR_ALGEBRA = (
    r"[sdcz](ge|gb|gt|gg|po|pb|pp|pt|sy|sb|sp|st|he|hb|hp|hs|tr|tb|tp|or|un|bd)"
    r"(mm|mv|sm|sv[dx]?|sdd|tr[fsid]|ev[drx]?|gv[dx]?|es|ls[dy]?|lss|con|qrf|qp3|[gm]qr|eqr|r2?k|r[uc]?)"
    r"|[sdcz](axpy|copy|scal|swap|dot[uc]?|nrm2|asum|rotg?|lamch|lange|lacpy|laset)|i[sdcz]amax|dznrm2|ilaenv"
)
# Each pattern matches a procedure, `module NAME` or `include FILE`. The names are those that meson knows.
_PROVIDERS = {
    r"module (mpi|mpi_f08)|include mpif\.h|mpi_\w+": ("mpi",),
    r"module (hdf5|h5lt)|h5\w+_f": ("hdf5",),
    r"module netcdf|include netcdf\.inc|nf(90)?_\w+": ("netcdf",),
    r"include fftw3\.f(03)?|d?fftw_\w+": ("fftw3",),
    r"sfftw_\w+|fftwf_\w+": ("fftw3f",),
    r"module (eccodes|grib_api)|(grib|codes)_\w+": ("eccodes_f90",),
    r"module petsc\w*": ("PETSc",),
    _LINEAR_ALGEBRA: ("lapack", "blas"),
}
# Every library of fortlane's links these anyway, or they are the run time of another compiler.
_IMPLIED = re.compile(
    r"-l(m|c|dl|rt|pthread|gomp|gfortran|quadmath|gcc(_s)?|mkl\w*|if(core|port)\w*|imf|svml|irc\w*|iomp5|intlc|pg\w+)"
    r"|-q?mkl.*"
)


def providers(names: Iterable[str]) -> list[str]:
    """Return the libraries that are known to define some of these names."""
    listed = list(names)
    found = (known for pattern, known in _PROVIDERS.items() if any(re.fullmatch(pattern, name) for name in listed))
    return [library for known in found for library in known]


def link_words(words: Sequence[str], toolchain: Toolchain) -> list[str]:
    """Return the libraries of a link line once each, in its order, after the folders that hold them."""
    named = list(dict.fromkeys(word for word in reversed(list(_by_name(words, toolchain))) if word[:2] != "-L"))[::-1]
    kept = [word for word in named if not _IMPLIED.fullmatch(word)]
    files = [f"lib{word[2:]}.{suffix}" for word in kept if word.startswith("-l") for suffix in ("so", "a")]
    folders = (word for word in dict.fromkeys(words) if word.startswith("-L"))
    return [*(word for word in folders if any(Path(word[2:], file).exists() for file in files)), *kept]


def _by_name(words: Sequence[str], toolchain: Toolchain) -> Iterator[str]:
    """Yield the words, with `-lNAME` for the path of a library that the linker finds by itself."""
    for word in words:
        name = re.fullmatch(r"/.*/(lib(.+)\.(so|a))", word)
        is_found = name and os.path.realpath(toolchain.file(name[1])) == os.path.realpath(word)
        yield f"-l{name[2]}" if name and is_found else word
