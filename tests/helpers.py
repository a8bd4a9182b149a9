"""Ways into the passes that need no compiler, and a count of the loops that really ran in a driver."""

import ctypes
import tempfile
from pathlib import Path

import numpy as np

from fortlane.bind.hooks import find_hooks
from fortlane.bind.particles import lay_out
from fortlane.build.toolchain import Toolchain
from fortlane.emit.copies import Copies
from fortlane.ops import plan_ops
from fortlane.read.dialect import Dialect
from fortlane.read.manifest import read_manifest
from fortlane.read.source import read_source
from fortlane.resolve.program import Program


def plan(entries, source, name="a.f90"):
    """The ops of a manifest with these entries and one source."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(source)
        Path(folder, "kernels.h").write_text(f'SOURCES("{name}")\n{entries}\n')
        compiler = Toolchain.find().compiler
        manifest = read_manifest(Path(folder, "kernels.h"), compiler)
        dialect = Dialect.from_flags(manifest.fflags, Path(folder))
        program = Program([read_source(path, dialect, compiler) for path in manifest.sources], dialect, compiler)
    program.hooks = find_hooks(manifest.entries, program)
    return plan_ops(manifest.entries, program, lay_out(manifest.particles, program, 64), Copies(), 64)


def driven_loops(k):
    return ctypes.c_int64.from_address(k._library.host.symbol("fortlane_driven_loops")).value


PARALLEL = [
    {"backend": "threads", "threads": 3},
    {"backend": "lanes", "threads": 1},
    {"backend": "lanes", "threads": 3},
]


def particles(n):
    """Positions in [0, 8), values of either sign, and small integers."""
    rng = np.random.default_rng(n)
    return rng.uniform(0, 8, n), rng.normal(size=n), rng.integers(-3, 9, n).astype(np.int32)


def assert_same_as_original(k, name, run, sizes=(1, 67, 1003), driven=True):
    """`run(driver, n)` gives everything that the driver changes. Sums are made in order, so all bits must match."""
    for n in sizes:
        wanted = run(getattr(k, name).using(backend="original"), n)
        for settings in PARALLEL:
            before = driven_loops(k)
            got = run(getattr(k, name).using(scatter="ordered", **settings), n)
            assert (driven_loops(k) > before) == driven or n == 1, f"{name} with {settings}, n={n}"
            np.testing.assert_equal(got, wanted, f"{name} with {settings}, n={n}")
