"""Many ranks on one node, and Fortran that calls MPI itself."""

import os
import shlex

import pytest

import fortlane
from fortlane.build.toolchain import Toolchain
from fortlane.runtime.host import processor as machine

SOURCE = """
integer function old_sum(comm, mine)
  use mpi
  integer :: comm, mine, code
  call mpi_allreduce(mine, old_sum, 1, mpi_integer, mpi_sum, comm, code)
end
module modern
  use mpi_f08
  type(mpi_comm) :: kept
contains
  integer function new_reduce(comm, op, mine) result(total)
    type(mpi_comm), intent(in) :: comm
    type(mpi_op), intent(in) :: op
    integer, intent(in) :: mine
    call mpi_allreduce(mine, total, 1, mpi_integer, op, comm)
  end function
end module
integer function kept_size(other)
  use modern
  type(mpi_comm), optional :: other
  if (present(other)) kept = other
  call mpi_comm_size(kept, kept_size)
end
"""
MANIFEST = """SOURCES("a.f90") DEPENDS("mpi")
ROUTINE(old_sum, old_sum) ROUTINE(new_reduce, new_reduce) ROUTINE(kept_size, kept_size)"""


@pytest.mark.slow
def test_one_rank_builds_and_all_pass_their_communicators(project, mpi, tmp_path):
    """The compiler logs its links. Ranks that wait for the build sleep, since MPI starts after it."""
    compiler, real = tmp_path / "gfortran", shlex.join(Toolchain.find().compiler)
    compiler.write_text(f'#!/bin/sh\necho "$@" >> "{tmp_path}/log"\nexec {real} "$@"\n')
    compiler.chmod(0o755)
    script = """
        import sys, fortlane, pytest
        k = fortlane.load(sys.argv[1])
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        pair = world.Split(world.rank // 2)
        assert k.old_sum(world, world.rank).result == 3
        assert k.old_sum(pair, world.rank).result == [1, 1, 2][world.rank]
        assert k.new_reduce(pair, MPI.MAX, world.rank) == [1, 1, 2][world.rank]
        k.modules.modern.kept = pair
        assert (k.kept_size(), k.kept_size(world)) == (pair.size, 3)
        with pytest.raises(TypeError, match="`op`"):
            k.new_reduce(pair, pair, 0)
    """
    mpi(3, script, project(MANIFEST, {"a.f90": SOURCE}), FC=str(compiler), timeout=300)
    assert (tmp_path / "log").read_text().count("-o _fortlane_cffi.so") == 1


def test_a_handle_of_another_mpi_is_refused(project, mpi):
    source = """
        subroutine initialized() bind(c, name="PMPI_Initialized")
        end
        subroutine work(comm)
          integer :: comm
          error stop "reached"
        end
    """
    manifest = project('SOURCES("a.f90") ROUTINE(work, work)', {"a.f90": source})
    fortlane.load(manifest)
    script = """
        import sys, fortlane, pytest
        from mpi4py import MPI
        with pytest.raises(fortlane.BuildError, match=r"(?s)`comm`.* in /.*libmpi.* in /.*cffi.*--no-binary"):
            fortlane.load(sys.argv[1]).work(MPI.COMM_WORLD)
    """
    mpi(1, script, manifest)


@pytest.mark.parametrize("ranks", [1, 2, 4])
def test_the_ranks_of_a_node_share_its_cores(mpi, ranks, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    printed = mpi(
        ranks, "import os; from fortlane.runtime.library.options import Options; os.write(1, b'%d ' % Options().team)"
    )
    assert printed.split() == [str(max(machine.default_threads() // ranks, 1))] * ranks


@pytest.mark.parametrize(
    ("environment", "own", "threads"),
    [
        ({}, 64, 64),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "4"}, 64, 16),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "4"}, 32, 16),  # two ranks to a socket
        ({"MPI_LOCALNRANKS": "4"}, 16, 16),  # the launcher has already dealt the cores out
        ({"MPI_LOCALNRANKS": "4"}, 1, 1),
        ({"SLURM_STEP_TASKS_PER_NODE": "8(x12),7"}, 64, 8),
        ({"MPI_LOCALNRANKS": "4", "OMP_NUM_THREADS": "40"}, 64, 40),
    ],
)
def test_a_bound_rank_keeps_its_share(monkeypatch, environment, own, threads):
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64 if process else own))
    monkeypatch.setattr(machine, "cpu_quota", lambda: 1000)
    monkeypatch.setattr(machine, "bound_cores", lambda: None)
    monkeypatch.setattr(machine, "_launcher_cores", machine._launcher_cores.__wrapped__)
    assert machine.default_threads() == threads
