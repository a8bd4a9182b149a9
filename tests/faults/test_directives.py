"""The directives around a migrated loop are dropped only if one thread then does the same work."""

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
        (SHARED + "x(1) = t", "`t` is private in the region"),
        ("!$omp do\ndo j = 1, n\nx(j) = 1\nend do", "starts in another routine"),
    ],
)
def test_a_region_that_needs_its_threads_is_refused(body, cause):
    with pytest.raises(fortlane.UnsafeKernelError, match=cause):
        plan('FFLAGS("-fopenmp") LOOP_OP(op, loop, over=j)', ROUTINE.format(name="loop", body=body))


def test_other_regions_of_the_routine_keep_their_directives(project):
    source = ROUTINE.format(name="loop", body=SPLIT_BY_HAND.format("i") + SHARED + UNROLLED)
    manifest = project('SOURCES("a.f90") FFLAGS("-fopenmp") LOOP_OP(loop, loop, over=j)', {"a.f90": source})
    k, x = fortlane.load(manifest, backend="lanes", threads=2), np.ones(4000)
    k.loop(len(x), x)
    assert_same_bytes(x, np.full(4000, 4.0))
    assert driven_loops(k) == 2
