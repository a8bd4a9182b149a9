"""In a code of many files, the shims of several share a module."""

import numpy as np

import fortlane
from fortlane.build.workspaces import workspace_of
from fortlane.compiler.bindings.binder import LARGE_SOURCES

# Every module has the same names, and its own view of one COMMON block.
MODULE = """
module part{n}
  type cell
    real :: mass({n}) = {n}.1
  contains
    procedure :: total
  end type
  type, extends(cell) :: heavy
  end type
  class(cell), allocatable :: last
  common /shared/ before({n}), mine
  integer :: before
contains
  real function total(this)
    class(cell) :: this
    total = sum(this%mass)
  end function
  subroutine mark(x)
    real, intent(inout) :: x(:)
    mine = {n}
    x = x + 0.1
    allocate(heavy :: last)
  end subroutine
end module
"""


def test_each_file_keeps_its_own_types_data_and_kinds(project):
    numbers = range(1, LARGE_SOURCES + 2)
    entries = "".join(f"ROUTINE(mark{n}, part{n}::mark)\n" for n in numbers)
    listing = 'SOURCES("*.f90") SOURCES("part1.f90", "part2.f90", flags="-fdefault-real-8")\n'
    k = fortlane.load(project(listing + entries, {f"part{n}.f90": MODULE.format(n=n) for n in numbers}))
    assert len(list(workspace_of(k._library.path.parent).glob("sources/shims/fl_calls*"))) <= 5
    for n in numbers:
        real, module = np.float64 if n <= 2 else np.float32, getattr(k.modules, f"part{n}")
        getattr(k, f"mark{n}")(x := np.zeros(2, real))
        assert (module.mine, list(x), list(module.last.mass)) == (n, [real(0.1)] * 2, [real(n + 0.1)] * n)
        assert module.last.total() == np.cumsum(module.last.mass)[-1]
