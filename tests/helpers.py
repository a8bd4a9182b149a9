"""Shared test tools: the passes without a compiler, comparison of bytes, and plain gfortran builds."""

import ctypes
import mmap
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from fortlane.build.processors import machine_for
from fortlane.build.toolchain import Toolchain
from fortlane.compiler.bindings.data.particles import lay_out
from fortlane.compiler.bindings.hooks import find_hooks
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.read.manifest import read_manifest
from fortlane.compiler.lanes.target import Target
from fortlane.compiler.ops import plan_ops
from fortlane.compiler.pipeline import Pipeline
from fortlane.compiler.reading import Reader

needs_quad_dtype = pytest.mark.skipif(
    sys.version_info >= (3, 15) and not find_spec("numpy_quaddtype"), reason="numpy-quaddtype has no wheel"
)


def plan(entries, source, name="a.f90"):
    """The ops of a manifest with these entries and one source."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(source)
        Path(folder, "kernels.h").write_text(f'SOURCES("{name}")\n{entries}\n')
        compiler = Toolchain.find().compiler
        manifest = read_manifest(Path(folder, "kernels.h"), compiler)
        program = Reader(manifest, Toolchain.find()).program()
    program.hooks = find_hooks(manifest.entries, program)
    return plan_ops(
        manifest.entries,
        program,
        lay_out(manifest.particles, program, 64),
        Copies(),
        Pipeline(Target(64, machine_for("native"))),
    )


def driven_loops(k):
    return ctypes.c_int64.from_address(k._library.symbol("fortlane_driven_loops")).value


PARALLEL = [
    {"backend": "threads", "threads": 3},
    {"backend": "lanes", "threads": 1},
    {"backend": "lanes", "threads": 3},
]


def particles(n):
    """Positions in [0, 8), values of either sign, and small integers."""
    rng = np.random.default_rng(n)
    return rng.uniform(0, 8, n), rng.normal(size=n), rng.integers(-3, 9, n).astype(np.int32)


def byte_difference(got, wanted, where="result"):
    """Return the first way in which the bytes of two values differ, or None.

    A value is an array, a scalar, or a tuple, list or mapping of values. Types and shapes must agree too.
    Any NaN equals any other, since payloads are not promised, and the padding of structures is ignored.
    """
    if isinstance(wanted, Mapping):
        if got.keys() != wanted.keys():
            return f"{where} has the keys {list(got)}, not {list(wanted)}"
        return _first_difference((got[key], wanted[key], f"{where}[{key!r}]") for key in wanted)
    if isinstance(wanted, tuple | list):
        if len(got) != len(wanted):
            return f"{where} has {len(got)} items, not {len(wanted)}"
        return _first_difference((got[n], item, f"{where}[{n}]") for n, item in enumerate(wanted))
    got, wanted = np.asarray(got), np.asarray(wanted)
    if wanted.dtype.names and got.dtype.names == wanted.dtype.names:
        return _first_difference((got[name], wanted[name], f"{where}%{name}") for name in wanted.dtype.names)
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return f"{where} is {got.dtype} of shape {got.shape}, not {wanted.dtype} of shape {wanted.shape}"
    differs = _differing(got, wanted)
    if not differs.any():
        return None
    first = tuple(np.argwhere(differs)[0].tolist())
    return f"{where}{list(first) or ''} is {got[first]!r}, not {wanted[first]!r} ({differs.sum()} values differ)"


def _first_difference(triples):
    return next(filter(None, (byte_difference(*triple) for triple in triples)), None)


def _differing(got, wanted):
    """Mark the elements whose bits differ. Reals go by value and sign, since long doubles have padding."""
    if wanted.dtype.kind == "c":
        return _differing(got.real, wanted.real) | _differing(got.imag, wanted.imag)
    differs = got != wanted
    if wanted.dtype.kind == "f":
        differs = (differs | (np.signbit(got) != np.signbit(wanted))) & ~(np.isnan(got) & np.isnan(wanted))
    return np.asarray(differs)


def assert_same_bytes(got, wanted, context=""):
    difference = byte_difference(got, wanted)
    assert difference is None, f"{difference}. {context}"


# What docs/guide/bits.md says that the bits depend on: no contraction, no vector maths library (whose header is on the
# standard include path), no library function worked out by the optimiser, and no call of the library's `matmul`.
PLAIN_FLAGS = ["-ffp-contract=off", "-nostdinc", "-frounding-math", "-ffrontend-optimize"]
PLAIN_FLAGS += ["-fno-tree-slp-vectorize"]  # with which GCC 12 may drop a rounding to single precision
PLAIN_FLAGS += ["-fno-tree-loop-vectorize"]  # with which newer releases make `sqrt` of `x**0.5` at -O2


def build_plain(sources, output, flags=()):
    """Build untouched sources, in this order, into a shared library with gfortran alone, and return its path."""
    toolchain = Toolchain.find()
    modules = ["-fintrinsic-modules-path", toolchain.file("finclude")]
    command = [*toolchain.compiler, "-O2", *flags, *PLAIN_FLAGS, *modules, "-fPIC", "-shared", *sources, "-o", output]
    subprocess.run(command, cwd=output.parent, check=True, capture_output=True, text=True)
    return output


def call_plain(routine, *arguments):
    """Call a subroutine of a plain library. Arrays go by address, and a Python integer is a default one."""
    arrays = [np.array(value, np.int32) if isinstance(value, int) else value for value in arguments]
    routine(*(ctypes.c_void_p(array.ctypes.data) for array in arrays))


def assert_same_as_original(k, name, run, sizes=(1, 67, 1003), driven=True, plain=None):
    """Hold every back end to the bytes of the original, and that to `plain(n)`, the result of a plain build.

    `run(driver, n)` gives everything that the driver changes. Sums are made in order, so all bits must match.
    """
    for n in sizes:
        wanted = run(getattr(k, name).using(backend="original"), n)
        if plain:
            assert_same_bytes(wanted, plain(n), f"the original of {name} against a plain build, n={n}")
        for settings in PARALLEL:
            before = driven_loops(k)
            got = run(getattr(k, name).using(scatter="ordered", **settings), n)
            assert (driven_loops(k) > before) == driven or n == 1, f"{name} with {settings}, n={n}"
            assert_same_bytes(got, wanted, f"{name} with {settings}, n={n}")


def fenced(array, at_start=False):
    """A copy that ends, or starts, where a page that cannot be touched does. There is one on either side."""
    page, inner = mmap.PAGESIZE, -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
    for start in (0, page + inner):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + start), ctypes.c_size_t(page), 0) == 0
    start = page if at_start else page + inner - array.nbytes
    copy = np.ndarray(array.shape, array.dtype, memory, start, order="F")
    copy[...] = array
    return copy
