"""A fork dismisses OpenMP's threads, which free their scratch as they end. That must not wait for the fork."""

SOURCE = """module m
  real(8), allocatable :: x(:)
contains
  subroutine smooth(n, width)
    integer :: width
    real(8) :: work(width)
    do j = 1, n
      work = x(j)
      x(j) = sum(work)/width
    end do
  end subroutine
end module
"""
SCRIPT = """
    import signal, sys
    import numpy as np
    import fortlane
    k = fortlane.load(sys.argv[1])
    k.modules.m.x = np.ones(100_000)
    view, smooth = k.modules.m.x, k.smooth.using(backend="lanes", threads=2)
    smooth(len(view), 8)
    signal.alarm(20)
    print(fortlane.verify(smooth, len(view), 8).ok)
"""


def test_verify_returns_after_threads_have_kept_scratch_while_python_holds_a_view(project, python):
    manifest = project('SOURCES("m.f90") LOOP_OP(smooth, smooth, over=j)', {"m.f90": SOURCE})
    assert python(SCRIPT, manifest).split() == ["True"]
