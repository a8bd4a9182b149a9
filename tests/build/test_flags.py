"""The user's flags and libraries."""

import math
import shutil
import subprocess
import sys

import numpy as np
import pytest

import fortlane
from fortlane.build.toolchain import Toolchain

SOURCE = """module m
  implicit none
  private
  type :: hidden
    real :: v
  end type
contains
  subroutine sines(x, y)
    real, intent(in) :: x(64)
    real, intent(out) :: y(64)
    y = sin(x)*x + 1
  end subroutine
  subroutine save(path)
    character(len=*), intent(in) :: path
    open(10, file=path, form='unformatted')
    write(10) 258
    close(10)
  end subroutine
end module
"""
# From gfortran 13 on, this header needs Fortran 2018.
THREADS = "integer function threads()\ninclude 'omp_lib.h'\nthreads = omp_get_num_threads()\nend\n"


def test_flags_for_fast_maths_and_strict_builds_leave_the_results_exact(project, tmp_path):
    flags = "-Ofast -march=native -ffast-math -fdefault-real-8 -std=f95 -Wall -Werror -fcheck=all -fconvert=big-endian"
    entries = "ROUTINE(sines, sines) ROUTINE(save, save) ROUTINE(threads, threads)"
    manifest = f'SOURCES("m.f90") SOURCES("t.f90", flags="-std=f2018") FFLAGS("{flags}") LINK("-ffast-math") {entries}'
    k = fortlane.load(project(manifest, {"m.f90": SOURCE, "t.f90": THREADS}))
    x, y = np.random.default_rng(0).uniform(0, 100, 64), np.zeros(64)
    k.sines(x, y)
    assert y.tolist() == [math.sin(each) * each + 1 for each in x]
    assert (np.array([5e-324]) * 1).view(np.int64) == 1
    assert k.threads() == 1
    k.save(str(tmp_path / "data"))
    assert np.fromfile(tmp_path / "data", ">i4").tolist() == [4, 258, 4]


def test_a_changed_archive_is_linked_again(project):
    manifest = project(
        'SOURCES("f.f") LINK("-L. -lanswer") ROUTINE(f, if)',
        {"f.f": "      FUNCTION IF()\n      IF = IANSWER()\n      END\n"},
    )
    for answer in (1, 2):
        (manifest.parent / "answer.f90").write_text(f"function ianswer()\nianswer = {answer}\nend\n")
        subprocess.run([*Toolchain.find().compiler, "-fPIC", "-c", "answer.f90"], cwd=manifest.parent, check=True)
        subprocess.run(["ar", "r", "libanswer.a", "answer.o"], cwd=manifest.parent, check=True, capture_output=True)
        assert fortlane.load(manifest).f() == answer


def has_package(name):
    return shutil.which("pkg-config") and subprocess.run(["pkg-config", "--exists", name], check=False).returncode == 0


@pytest.mark.skipif(not has_package("lapack"), reason="LAPACK is not installed")
def test_depends_on_lapack(project):
    source = """subroutine solve(n, a, b)
      integer, intent(in) :: n
      real(8) :: a(n, n), b(n)
      integer :: pivots(n)
      call dgesv(n, 1, a, n, pivots, b, n, info)
    end"""
    k = fortlane.load(project('SOURCES("s.f90") DEPENDS("lapack") ROUTINE(solve, solve)', {"s.f90": source}))
    b = np.array([4.0, 7.0])
    k.solve(2, np.asfortranarray([[2.0, 1.0], [1.0, 3.0]]), b)
    assert b.tolist() == pytest.approx([1, 2])


@pytest.mark.skipif(not (shutil.which("mpif90") and shutil.which("mpiexec")), reason="MPI is not installed")
def test_depends_on_mpi(project):
    source = """module old_style
      include 'mpif.h'
    end module
    integer function total()
      use mpi
      integer :: rank, status
      call mpi_init(status)
      call mpi_comm_rank(mpi_comm_world, rank, status)
      total = rank + 1
      call mpi_allreduce(mpi_in_place, total, 1, mpi_integer, mpi_sum, mpi_comm_world, status)
      call mpi_finalize(status)
    end"""
    manifest = project('SOURCES("s.f90") DEPENDS("mpi") ROUTINE(total, total)', {"s.f90": source})
    script = "import sys, fortlane; sys.stdout.write(str(fortlane.load(sys.argv[1]).total()))"
    command = ["mpiexec", "-n", "2", sys.executable, "-c", script, manifest]
    assert subprocess.run(command, capture_output=True, text=True, timeout=100, check=True).stdout == "33"


CONVENTIONS = """module m
  type, public :: point
    real :: x
  end type
  type(point), public :: step = point(2)
  integer :: unlisted
end module
subroutine push(p)
  use m
  type(point) :: p
  p%x = p%x + step%x + half(3.)
end subroutine
function half(x)
  half = x/2
end function
"""


@pytest.mark.parametrize("flags", ["-fno-underscoring -fmodule-private", "-ff2c -c -o x.o -J mods -MMD -MF x.d"])
def test_flags_that_change_symbols_or_name_outputs(project, flags):
    entries = "PARTICLES(point, point) PARTICLE_OP(push, push)"
    manifest = project(f'SOURCES("a.F90") FFLAGS("{flags}") {entries}', {"a.F90": CONVENTIONS})
    k = fortlane.load(manifest)
    p = k.point(3)
    for backend in ("original", "lanes"):
        k.push.using(backend=backend)(p)
    assert list(p["x"]) == [7] * 3
    p = k.point(1000)
    k.push.using(backend="threads", threads=2)(p)
    assert set(p["x"]) == {3.5}
    assert hasattr(k.modules.m, "unlisted") == ("private" not in flags)
    assert sorted(path.name for path in manifest.parent.iterdir()) == ["a.F90", "kernels.h"]
