"""MPI knows MPI_IN_PLACE and MPI_STATUS_IGNORE by their addresses, whoever opened its library first."""

import os
import subprocess

import pytest

import fortlane

TOTAL = """real(8) function total_{name}(share)
  {use}
  real(8), intent(in) :: share
  logical :: started
  {include}
  call mpi_initialized(started, ierr)
  if (.not. started) call mpi_init(ierr)
  total_{name} = share
  call mpi_allreduce(mpi_in_place, total_{name}, 1, mpi_double_precision, mpi_sum, mpi_comm_world, ierr)
end
"""
WAYS = {"module": ("use mpi", ""), "header": ("", "include 'mpif.h'"), "f08": ("use mpi_f08", "")}
FILES = {f"{name}.f90": TOTAL.format(name=name, use=use, include=include) for name, (use, include) in WAYS.items()}
SCRIPT = """
    import ctypes, sys, fortlane
    manifest, package, first = sys.argv[1:]
    if first == "mpi4py":
        from mpi4py import MPI
    if first == "package":
        other = ctypes.CDLL(package).total_module_
        other.restype = ctypes.c_double
        assert other(ctypes.byref(ctypes.c_double(2))) == 2
    for k in (fortlane.load(manifest), fortlane.load(manifest)):
        print(k.total_module(3), k.total_header(4), k.total_f08(5))
    if first != "mpi4py":
        k.finish()
"""


@pytest.fixture(scope="module")
def manifest(project):
    entries = " ".join(f"ROUTINE(total_{name}, total_{name})" for name in WAYS)
    finish = {"finish.f90": "subroutine finish()\ncall mpi_finalize(ierr)\nend\n"}
    manifest = project(f'SOURCES("*.f90") DEPENDS("mpi") {entries} ROUTINE(finish, finish)', FILES | finish)
    command = [os.environ.get("MPIFC", "mpif90"), "-shared", "-fPIC", "module.f90", "-o", "package.so"]
    subprocess.run(command, cwd=manifest.parent, check=True)
    fortlane.load(manifest)
    return manifest


@pytest.mark.parametrize("first", ["fortlane", "package", "mpi4py"])
def test_every_load_sums_in_place(manifest, python, first):
    assert python(SCRIPT, manifest, manifest.with_name("package.so"), first) == "3.0 4.0 5.0\n" * 2
