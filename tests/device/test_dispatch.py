"""Calls through a procedure pointer, a dummy procedure or an overridden binding, as Python sets them up."""

import numpy as np
import pytest

import fortlane
from device.host import HostDevice
from fortlane.runtime.gpu import devices
from helpers import driven_loops

SOURCE = """
module m
  implicit none
  type :: scheme
  contains
    procedure :: apply => add_one
  end type
  type, extends(scheme) :: scaling
    real(8) :: factor = 2
  contains
    procedure :: apply => scale_up
  end type
  procedure(half), pointer :: chosen => half
contains
  real(8) function half(x)
    real(8), intent(in) :: x
    half = x/2
  end function
  real(8) function opposite(x)
    real(8), intent(in) :: x
    opposite = -x
  end function
  real(8) function add_one(self, x)
    class(scheme), intent(in) :: self
    real(8), intent(in) :: x
    add_one = x + 1
  end function
  real(8) function scale_up(self, x)
    class(scaling), intent(in) :: self
    real(8), intent(in) :: x
    scale_up = x*self%factor
  end function
  subroutine choose(f)
    procedure(half), optional :: f
    chosen => opposite
    if (present(f)) chosen => f
  end subroutine
  subroutine advance(n, x, how)
    integer :: n, j
    real(8) :: x(n)
    class(scheme), intent(in) :: how
    do j = 1, n
      x(j) = how%apply(chosen(x(j)))
    end do
  end subroutine
  subroutine map(n, x, f)
    integer :: n, j
    real(8) :: x(n)
    procedure(half), optional :: f
    do j = 1, n
      if (present(f)) x(j) = f(x(j))
    end do
  end subroutine
  subroutine halve(n, x)
    integer :: n
    real(8) :: x(n)
    call map(n, x, half)
  end subroutine
end module
"""
MANIFEST = """SOURCES("a.f90") ROUTINE(choose, choose) ROUTINE(halve, halve)
LOOP_OP(advance, advance, over=j) LOOP_OP(map, map, over=j)"""
N = 300
BACKENDS = pytest.mark.parametrize("backend", ["threads", "lanes", "cuda"])


@pytest.fixture(scope="module")
def k(project):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "open_device", HostDevice)
        return fortlane.load(project(MANIFEST, {"a.f90": SOURCE}), backend="cuda")


@BACKENDS
def test_a_known_target_and_type_run_in_the_op(k, backend):
    x, before, types = np.arange(float(N)), driven_loops(k), k.types
    k.choose()
    k.advance.using(backend=backend)(N, x, types.scheme())
    k.advance.using(backend=backend)(N, x, types.scaling(factor=3))
    k.halve.using(backend=backend)(N, x)
    k.map.using(backend=backend)(N, x)
    assert np.array_equal(x, 1.5 * (np.arange(N) - 1))
    assert driven_loops(k) == before + 4


@BACKENDS
def test_a_callback_is_called_once_for_each_iteration_in_order(k, backend):
    x, seen = np.arange(float(N)), []
    k.choose(lambda value: seen.append(value) or value + 2)
    k.advance.using(backend=backend)(N, x, k.types.scaling())
    k.map.using(backend=backend)(N, x, lambda value: seen.append(value) or -value)
    assert seen == [*range(N), *range(4, 2 * N + 4, 2)]
    assert np.array_equal(x, -2 * (np.arange(N) + 2))
