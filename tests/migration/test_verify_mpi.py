"""`verify` checks each loop of a routine that calls MPI where it stands."""

import pytest

import fortlane

SOURCE = """
module flow
  use mpi
  implicit none
  type patch
    real(8), pointer :: v(:)
  end type
  real(8) :: total = 0, held = 0
  real(8), allocatable :: history(:)
contains
  subroutine exchange(n, u)
    integer :: n, rank, ranks, code, requests(2)
    real(8) :: u(0:n + 1)
    call mpi_comm_rank(mpi_comm_world, rank, code)
    call mpi_comm_size(mpi_comm_world, ranks, code)
    call mpi_irecv(u(0), 1, mpi_real8, modulo(rank - 1, ranks), 1, mpi_comm_world, requests(1), code)
    call mpi_isend(u(n), 1, mpi_real8, modulo(rank + 1, ranks), 1, mpi_comm_world, requests(2), code)
    call mpi_waitall(2, requests, mpi_statuses_ignore, code)
    call mpi_sendrecv(u(1), 1, mpi_real8, modulo(rank - 1, ranks), 2, u(n + 1), 1, mpi_real8, &
                      modulo(rank + 1, ranks), 2, mpi_comm_world, mpi_status_ignore, code)
  end subroutine
  subroutine diffuse(n, u, steps)
    integer :: n, steps, i, step, code
    real(8) :: u(0:n + 1), own
    real(8), allocatable :: next(:)
    allocate (next(n))
    do step = 1, steps
      call exchange(n, u)
      own = 0
      do i = 1, n
        next(i) = (u(i - 1) + u(i) + u(i + 1))/3
        own = own + next(i)
      end do
      u(1:n) = next
      call mpi_allreduce(own, total, 1, mpi_real8, mpi_sum, mpi_comm_world, code)
    end do
  end subroutine
  subroutine move(n, u, order, talks)
    integer :: n, order(n), i, code
    real(8) :: u(n), moved(n)
    logical :: talks
    moved = 0
    do i = 1, n
      moved(order(i)) = u(i)
    end do
    if (talks) call mpi_allreduce(moved, u, n, mpi_real8, mpi_sum, mpi_comm_world, code)
  end subroutine
  subroutine through(n, u)
    integer :: n, i, code
    real(8), target :: u(n)
    type(patch) :: patches(n)
    do i = 1, n
      patches(i)%v => u(i/2 + 1:)
    end do
    call set_patches(n, patches)
    call mpi_barrier(mpi_comm_world, code)
  end subroutine
  subroutine set_patches(n, patches)
    integer :: n, j
    type(patch) :: patches(n)
    do j = 1, n
      patches(j)%v(1) = j
    end do
  end subroutine
  subroutine lag(n, u)
    integer :: n, i, code
    real(8) :: u(*)
    do i = 1, n
      if (mod(i, 100) == 1) held = i
      u(i) = held
    end do
    call mpi_barrier(mpi_comm_world, code)
  end subroutine
  subroutine record(n, u)
    integer :: n, i, code
    real(8) :: u(n)
    if (.not. allocated(history)) allocate (history(0))
    do i = 1, n
      u(i) = 2*u(i)
    end do
    call mpi_allreduce(u(1), total, 1, mpi_real8, mpi_sum, mpi_comm_world, code)
    history = [history, total]
  end subroutine
  subroutine unended(n, u)
    integer :: n, i, k, code
    real(8) :: u(n)
    do 10 k = 1, 2
    do 10 i = 1, n
10    u(i) = u(i) + 1
    call mpi_barrier(mpi_comm_world, code)
  end subroutine
end module
"""
MANIFEST = """
SOURCES("flow.f90") FFLAGS("-std=legacy") DEPENDS("mpi")
LOOP_OP(diffuse, diffuse, over=i)
LOOP_OP(move, move, over=i, independent=(moved))
ROUTINE(through, through)
LOOP_OP(set_patches, set_patches, over=j, independent=(patches))
LOOP_OP(lag, lag, over=i, private=(held))
LOOP_OP(record, record, over=i)
LOOP_OP(unended, unended, over=i)
"""
SCRIPT = """
    import sys

    import numpy as np
    import pytest
    from mpi4py import MPI

    import fortlane

    world, n = MPI.COMM_WORLD, 1000
    k = fortlane.load(sys.argv[1], backend="threads", threads=2)
    flow, start = k.modules.flow, np.random.default_rng(world.rank).uniform(size=n + 2)

    u = start.copy()
    report = fortlane.verify(k.diffuse.using(backend="lanes"), n, u, 17)
    assert report.ok and report.variables["next"].same_bits and "own" in report.variables, report
    assert "Runs checked: 9." in str(report) and "lanes on 2 threads" in str(report), report
    assert (u == start).all() and flow.total == 0
    k.diffuse(n, u, 1)  # no message is left over
    assert np.isclose(flow.total, world.allreduce(start[1:-1].sum()))

    # The promise is false on the last rank alone, and the others must not be kept waiting.
    is_false = world.rank == world.size - 1
    report = fortlane.verify(k.move, n, start[:n].copy(), np.arange(n, dtype=np.int32) // (1 + is_false) + 1, True)
    assert report.ok != is_false, report
    assert ("independent=(moved)" in str(report) and "flow.f90:43" in str(report)) == is_false, report
    report = fortlane.verify(k.move, n, start[:n].copy(), np.arange(n, dtype=np.int32) + 1, False)
    assert report.same_bits and not report.notes, report
    assert "independent=(patches)" in str(fortlane.verify(k.through, n, np.zeros(n)))
    report = fortlane.verify(k.lag, n, np.zeros(n))
    assert not report.ok and "private=(held)" in str(report), report

    u = np.ones(n)
    with pytest.warns(UserWarning, match="has taken effect.*`history`"):
        assert fortlane.verify(k.record, n, u).same_bits
    assert (u == 2).all() and list(flow.history) == [2 * world.size]

    with pytest.raises(fortlane.VerifyError, match=r"cannot check the loop at flow.f90:\\d+"):
        fortlane.verify(k.unended, n, u)
    assert (u == 2).all() and world.allreduce(1) == world.size
    print("verified")
"""


@pytest.mark.parametrize("ranks", [1, 2])
def test_loops_are_checked_between_the_messages(manifest, mpi, ranks):
    assert mpi(ranks, SCRIPT, manifest).count("verified") == ranks


@pytest.fixture(scope="module")
def manifest(project):
    path = project(MANIFEST, {"flow.f90": SOURCE})
    fortlane.load(path)
    return path
