"""The directives around a migrated loop are dropped only if one thread then does the same work."""

from contextlib import nullcontext

import numpy as np
import pytest

import fortlane
from helpers import assert_same_bytes, driven_loops, plan

ROUTINE = """
subroutine {name}(n, x)
  use omp_lib
  integer :: n, i, j, me, first(0:4)
  real(8) :: x(n), t
  first = [(1 + i*n/4, i = 0, 4)]
  t = 3
{body}
end subroutine
"""
SPLIT_BY_HAND = """
  !$omp parallel num_threads(4) &
  !$omp private(me, {0})
  me = omp_get_thread_num()
  do {0} = first(me), first(me + 1) - 1
    x({0}) = 2*x({0})
  end do
  !$omp end parallel
"""
SHARED = """
  !$omp parallel private(me, t)
  me = omp_get_thread_num()
  !$omp do
  do j = 1, n
    t = x(j) + 1
    x(j) = t
  end do
  !$omp end do nowait
  !$omp end parallel
"""
IN_A_CALLEE = """
  do j = 1, n
    call overwrite(x(j))
  end do
contains
  subroutine overwrite(r)
    real(8) :: r
    !$omp parallel private(r)
    r = 0
    !$omp end parallel
  end subroutine
"""
PRIVATE = """
subroutine loop(n, x, kept)
  integer :: n, i, j, k
  real(8) :: x(n), kept(6), t, u, w(2)
  !$omp parallel do
  do i = 1, 6
    kept(i) = 0
  end do
  t = 3; u = 4; w = 5; j = 6; k = 7
  !$omp parallel default(private) shared(n, x) firstprivate(u)
  u = u + 1
  !$omp do private(t)
  do j = 1, n
    do k = 1, 2
      w(k) = x(j)*k
    end do
    t = sum(w)
    x(j) = t + u
  end do
  !$omp do
  do j = 1, n
    x(j) = x(j) + 1
  end do
  !$omp end parallel
  kept = [t, u, w, dble(j), dble(k)]
end subroutine
"""
REDUCED = """
  !$omp parallel reduction({operator}:t)
  !$omp do
  do j = 1, n
    {update}
  end do
  {after}
  !$omp end parallel
  x(1) = t
"""
UNROLLED = """
  !GCC$ unroll 2
  do j = 1, n
    x(j) = x(j) + 1
  end do
"""


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (SPLIT_BY_HAND.format("j"), "shares out its work by `omp_get_thread_num`"),
        (SHARED.replace("private(me, t)", "private(me) reduction(+:t)"), "own copy of `t`"),
        ("do j = 1, n\n!$omp simd private(t)\ndo i = 1, 4\nt = i\nend do\nx(j) = t\nend do", "`t` is private"),
        *(
            (REDUCED.format(operator="+", update="t = t + x(j)", after=after), "own copy of `t`")
            for after in ("t = 2*t", "t = 1 - t", "call halve(t)", "x(2) = t")
        ),
        (IN_A_CALLEE, "`r` is private"),
        ("!$omp do\ndo j = 1, n\nx(j) = 1\nend do", "starts in another routine"),
    ],
)
def test_a_region_that_needs_its_threads_is_refused(body, cause):
    with pytest.raises(fortlane.UnsafeKernelError, match=cause):
        plan('FFLAGS("-fopenmp") LOOP_OP(op, loop, over=j)', ROUTINE.format(name="loop", body=body))


@pytest.mark.parametrize("action", ["me = 0", "me = which()"])
def test_a_function_that_is_only_imported_is_not_called(action):
    source = f"""
    module threads
    contains
      integer function thread()
        use omp_lib
        thread = omp_get_thread_num()
      end function
    end module
    subroutine start(me)
      use threads, only: which => thread
      {action}
    end subroutine
    """
    source += ROUTINE.format(name="loop", body=SHARED.replace("me = omp_get_thread_num()", "call start(me)"))
    source = source.replace("!$omp do", "").replace("!$omp end do nowait", "")
    with pytest.raises(fortlane.UnsafeKernelError, match="omp_get_thread_num") if "which" in action else nullcontext():
        assert plan('FFLAGS("-fopenmp") LOOP_OP(op, loop, over=j)', source)


@pytest.mark.parametrize(
    ("operator", "update"),
    [
        ("+", "t = x(j) + (t - 1)"),
        ("+", "call add(x(j), t)"),
        ("max", "t = max(x(j), t)"),
        ("max", "if (x(j) > t) t = x(j)"),
    ],
)
def test_a_plain_reduction_is_accepted(operator, update):
    source = ROUTINE.format(name="loop", body=REDUCED.format(operator=operator, update=update, after=""))
    source += "subroutine add(a, s)\nreal(8) a, s\ns = s + a\nend\n"
    assert plan('FFLAGS("-fopenmp") LOOP_OP(op, loop, over=j)', source)


@pytest.mark.parametrize("backend", ["original", "threads", "lanes"])
def test_private_variables_keep_their_values_from_before_the_region(project, backend):
    manifest = project('SOURCES("a.f90") FFLAGS("-fopenmp") LOOP_OP(loop, loop, over=j)', {"a.f90": PRIVATE})
    x, kept = np.ones(4000), np.ones(6)
    fortlane.load(manifest).loop.using(backend=backend)(len(x), x, kept)
    assert_same_bytes((x, kept), (np.full(4000, 9.0), np.array([3.0, 4, 5, 5, 6, 7])))


def test_other_regions_of_the_routine_keep_their_directives(project):
    source = ROUTINE.format(name="loop", body=SPLIT_BY_HAND.format("i") + SHARED + UNROLLED)
    manifest = project('SOURCES("a.f90") FFLAGS("-fopenmp") LOOP_OP(loop, loop, over=j)', {"a.f90": source})
    k, x = fortlane.load(manifest, backend="lanes", threads=2), np.ones(4000)
    k.loop(len(x), x)
    assert_same_bytes(x, np.full(4000, 4.0))
    assert driven_loops(k) == 2
