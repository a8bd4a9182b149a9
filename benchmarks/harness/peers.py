"""The same sources as shared libraries of their own, under the best flags of each compiler."""

from __future__ import annotations

import ctypes
import hashlib
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

import fortlane
from fortlane.runtime.host.processor import processor
from harness.command import ROOT
from harness.sources import Directive, in_order, joined, with_directives

CACHE = ROOT / "build" / "peers"
NATIVE = "-march=native -mprefer-vector-width=512"
# Even with LTO, gfortran leaves a kernel's helper routines as calls unless its limit is raised.
GFORTRAN = (
    f"-O2 {NATIVE} -flto",
    f"-O3 {NATIVE} -flto -funroll-loops -finline-limit=10000",
    f"-O3 {NATIVE} -flto -funroll-loops -finline-limit=10000 -ffast-math -fno-protect-parens -fstack-arrays",
)
FLANG_COMMAND = shutil.which("flang-22") or shutil.which("flang")  # an optional peer
FLANG = (f"-O3 {NATIVE}", f"-O3 {NATIVE} -ffast-math -fveclib=libmvec -fstack-arrays")


@dataclass(frozen=True)
class Peer:
    """One build. Names are Fortran's, in lower case: `name` if external, else `module::name`."""

    label: str
    flags: str
    library: ctypes.CDLL

    def _symbol(self, name: str, kind: str) -> str:
        module, _, name = name.rpartition("::")
        if not module:
            return f"{name}_"
        return f"_QM{module}{kind}{name}" if self.label == "flang" else f"__{module}_MOD_{name}"

    def bind(self, name: str, *arguments: Any, result: Any = None) -> Callable[[], Any]:
        """A call with its arguments converted once. `result` is a function's ctypes type.

        An int is a default integer, a float a `real(8)`, and a NumPy scalar of its own kind. An array goes by its
        address, so to a dummy of explicit shape or assumed size, or to a derived type laid out as its dtype.
        """
        function = self.library[self._symbol(name, "P")]
        function.restype = result
        arrays = [np.array(each, np.int32) if isinstance(each, int) else np.asarray(each) for each in arguments]
        if not all(each.flags.f_contiguous for each in arrays):
            raise ValueError(f"An argument of {name} is not contiguous in Fortran order.")
        return partial(function, *(each.ctypes.data_as(ctypes.c_void_p) for each in arrays))

    def call(self, name: str, *arguments: Any, result: Any = None) -> Any:
        return self.bind(name, *arguments, result=result)()

    def variable(self, name: str, dtype: DTypeLike, shape: tuple[int, ...] = (), heap: bool = False) -> NDArray[Any]:
        """A view of a module variable or a COMMON block. `heap` is for an allocated array."""
        pointer = ctypes.c_void_p.in_dll(self.library, self._symbol(name, "E"))
        # Both compilers start a descriptor with the address of the data.
        address = pointer.value if heap else ctypes.addressof(pointer)
        if not address:
            raise ValueError(f"{name} is not allocated.")
        size = np.dtype(dtype).itemsize * int(np.prod(shape))
        return np.frombuffer((ctypes.c_char * size).from_address(address), dtype).reshape(shape, order="F")

    def set_threads(self, count: int) -> None:
        """Only for a build with OpenMP. The count holds for all such builds in the process."""
        self.library.omp_set_num_threads(count)


def _library(compiler: str, flags: str, texts: Mapping[str, str], folders: Sequence[Path]) -> ctypes.CDLL:
    version = subprocess.run([compiler, "--version"], check=True, capture_output=True).stdout
    includes = [path for folder in folders for suffix in ("inc", "h", "hpp") for path in folder.glob(f"*.{suffix}")]
    inputs = (version, flags, texts, processor(), [path.read_bytes() for path in sorted(includes)])
    target = CACHE / f"{hashlib.sha256(repr(inputs).encode()).hexdigest()[:24]}.so"
    if not target.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            for name, text in texts.items():
                Path(scratch, name).write_text(text)
            command = [compiler, "-fPIC", "-w", *flags.split(), *(f"-I{folder}" for folder in folders)]
            subprocess.run([*command, "-c", *texts], cwd=scratch, check=True)
            # On the link line, fast maths would switch off subnormal numbers for the whole process.
            link = [word for word in command if word not in ("-ffast-math", "-fveclib=libmvec")]
            objects = [f"{Path(name).stem}.o" for name in texts]
            subprocess.run(
                [*link, "-shared", "-Wl,-Bsymbolic", "-o", "peer.so", *objects, "-lm"], cwd=scratch, check=True
            )
            Path(scratch, "peer.so").replace(target)
    return ctypes.CDLL(str(target))


def _folders(sources: Iterable[Path]) -> list[Path]:
    return sorted({path.resolve().parent for path in sources} | {Path(fortlane.get_include())})


def _by_gfortran(label: str, texts: Mapping[str, str], folders: Sequence[Path], sets: Iterable[str]) -> list[Peer]:
    common = "-fno-semantic-interposition -ffree-line-length-none"
    return [Peer(label, flags, _library("gfortran", f"{flags} {common}", texts, folders)) for flags in sets]


def gfortran(sources: Iterable[Path], flags: str = "", sets: Sequence[str] = GFORTRAN) -> list[Peer]:
    """A build for each set of flags. `flags` are the code's own, such as macros."""
    paths = list(sources)
    return _by_gfortran("gfortran", in_order(paths), _folders(paths), (f"{each} {flags}".strip() for each in sets))


def openmp(sources: Iterable[Path], flags: str = "", directives: Iterable[Directive] = ()) -> list[Peer]:
    """gfortran's builds with the sources' own directives switched on, and `directives` added to a copy."""
    paths = list(sources)
    sets = (f"{each} -fopenmp {flags}".strip() for each in GFORTRAN)
    return _by_gfortran("OpenMP", with_directives(in_order(paths), directives), _folders(paths), sets)


def flang(sources: Iterable[Path], flags: str = "") -> list[Peer]:
    """flang's LTO needs a linker plugin of its own, so it gets the sources as one file. It may not be installed."""
    if not (compiler := FLANG_COMMAND):
        return []
    paths = list(sources)
    texts, own = joined(in_order(paths)), f"-Qunused-arguments {flags}"
    return [Peer("flang", each, _library(compiler, f"{each} {own}", texts, _folders(paths))) for each in FLANG]
