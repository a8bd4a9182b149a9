"""A program with no Python, cross-built for AArch64 and run under qemu."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import fortlane
from fortlane.build.flags import X86
from fortlane.build.toolchain import meson, run
from fortlane.cli.main import main

FC, QEMU = "aarch64-linux-gnu-gfortran", "qemu-aarch64"
IS_INSTALLED = shutil.which(FC) and shutil.which(QEMU)
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not X86 or not (IS_INSTALLED or os.environ.get("CI")), reason=f"it needs {FC} and {QEMU}"),
]
KERNEL = """subroutine step{k}(n, x, y, table, rho)
  integer :: n, i, cell, turns
  real({k}) :: x(n), y(9, n), table(0:64, 2), rho(0:64), f, v
  do i = 1, n
    cell = int(x(i))
    f = x(i) - cell
    v = (1 - f)*table(cell, 1) + f*table(cell + 1, 1)
    y(1, i) = v*table(cell, 2) + f
    rho(cell) = rho(cell) + (1 - f)*v
    rho(cell + 1) = rho(cell + 1) + f*v
    turns = 0
    do while (v < 20)
      v = v*1.3_{k} + f
      turns = turns + 1
    end do
    y(2, i) = v + turns
    y(3, i) = min(y(9, i), f)
    y(4, i) = max(f, y(9, i), 0.25_{k})
    y(5, i) = nint(x(i) - 32)
    y(6, i) = exp(x(i) - 32)
    y(7, i) = sin(7*x(i))
    y(8, i) = x(i)**f
  end do
end
"""
# Some positions are ties for `nint`, and `min` and `max` meet NaNs.
DRIVER = """subroutine try{k}()
  integer, parameter :: n = 5003
  real({k}), save :: x(n), y(9, n), table(0:64, 2), rho(0:64)
  x = [(merge(mod(i, 127)/2.0_{k}, mod(i*7919, 63997)/1000.0_{k}, mod(i, 5) == 0), i=1, n)]
  table = reshape([(1 + mod(i*37, 101)/7.0_{k}, i=1, 130)], shape(table))
  y(9, :) = x/40 - 0.5
  y(9, ::11) = transfer(-1_{k}, x(1))
  rho = 0
  call step{k}(n, x, y, table, rho)
  write (10) real(y, 8), real(rho, 8)
end
"""
MAIN = """program main
  use counts
  open (10, file="results", access="stream", status="replace")
  call try4()
  call try8()
  print *, driven
end
"""
COUNTS = """module counts
  integer(8), bind(c, name="fortlane_driven_loops") :: driven
end module
"""
MAKEFILE = """include subprojects/generated/fortlane.mk
main: main.f90 $(FORTLANE_LIBRARY)
\t$(FORTLANE_FC) $(FORTLANE_INCLUDE) $< $(FORTLANE_LIBS) -o $@
"""
MESON = """project('main', 'fortran')
executable('main', 'main.f90', dependencies: subproject('generated').get_variable('kernels_dep'))
"""
CROSS_FILE = f"""[binaries]
fortran = '{FC}'
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
"""


def succeed(folder, *command):
    done = run(*command, cwd=folder)
    assert done.returncode == 0, done.stdout
    return done.stdout


def results(folder, program, **settings):
    """Return how many loops the program ran as ops, and the bytes that it wrote."""
    libc = subprocess.check_output([FC, "-print-file-name=libc.so.6"], text=True).strip()
    root = os.path.dirname(os.path.dirname(os.path.realpath(libc)))
    done = run(QEMU, "-L", root, program, cwd=folder, **settings)
    assert done.returncode == 0, done.stdout
    return int(done.stdout), (folder / "results").read_bytes()


@pytest.fixture(scope="module")
def manifest(project):
    files = {
        "steps.f90": KERNEL.format(k=4) + KERNEL.format(k=8),
        "main.f90": COUNTS + DRIVER.format(k=4) + DRIVER.format(k=8) + MAIN,
        "Makefile": MAKEFILE,
        "meson.build": MESON,
        "cross.ini": CROSS_FILE,
    }
    return project('SOURCES("steps.f90") LOOP_OP(step4, step4, over=i) LOOP_OP(step8, step8, over=i)', files)


@pytest.fixture(scope="module")
def folder(manifest, tmp_path_factory):
    made = shutil.copytree(manifest.parent, tmp_path_factory.mktemp("cross") / "project")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FC", FC)
        assert main(["generate", str(manifest), "--out", str(made / "subprojects/generated")]) == 0
    return made


@pytest.fixture(scope="module")
def plain(folder):
    """The bytes of the untouched source, with no fused operations."""
    succeed(folder, FC, "-O2", "-ffp-contract=off", "steps.f90", "main.f90", "-o", "plain")
    found = results(folder, "plain")[1]
    assert len(np.unique(np.frombuffer(found))) > 50_000
    return found


def test_the_lanes_of_both_kinds_are_vectors_for_aarch64(folder):
    for kind, lanes in ((4, "4s"), (8, "2d")):
        (made,) = folder.glob(f"subprojects/generated/lanes/step{kind}*.o")
        assert re.search(rf"\tfmul\tv\d+\.{lanes}", succeed(folder, "aarch64-linux-gnu-objdump", "-d", made))


@pytest.mark.parametrize("tool", ["make", "meson"])
def test_every_back_end_gives_the_bits_of_a_plain_build(folder, plain, tool):
    if tool == "make":
        succeed(folder, "make", "-j2", "main")
    else:
        succeed(folder, *meson(), "setup", "--cross-file", "cross.ini", "build")
        succeed(folder, *meson(), "compile", "-C", "build")
    program = {"make": "main", "meson": "build/main"}[tool]
    for backend, threads in (("original", "1"), ("threads", "2"), ("lanes", "1"), ("lanes", "2")):
        settings = {"FORTLANE_BACKEND": backend, "FORTLANE_SCATTER": "ordered", "OMP_NUM_THREADS": threads}
        driven, found = results(folder, program, **settings)
        assert driven == 2 * (backend != "original")
        np.testing.assert_array_equal(np.frombuffer(found, np.int64), np.frombuffer(plain, np.int64), str(settings))


def test_load_refuses_a_cross_compiler(manifest, monkeypatch):
    monkeypatch.setenv("FC", FC)
    with pytest.raises(fortlane.BuildError, match=r"(?s)compiles for aarch64.*fortlane generate"):
        fortlane.load(manifest)
