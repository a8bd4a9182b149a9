"""Compiler flags in device code."""

import numpy as np

import fortlane
from device.host import HostDevice
from fortlane.runtime.gpu import devices

SOURCE = """subroutine oddities(n, x, found)
  real(8) :: x(n)
  integer :: found(n)
  do i = 1, n
    found(i) = merge(1, 0, x(i) /= x(i)) + merge(2, 0, abs(x(i)) > huge(x)) + merge(4, 0, found(i) + 1 < found(i))
  end do
end
subroutine sides(n, x)
  real(8) :: x(n)
  do i = 1, n
    x(i) = sign(1d0, x(i))
  end do
end
"""


def test_fast_maths_keeps_nans_and_infinities_and_the_users_flags_hold(project, monkeypatch):
    monkeypatch.setattr(devices, "open_device", HostDevice)
    ops = "LOOP_OP(oddities, oddities, over=i) LOOP_OP(sides, sides, over=i)"
    manifest = project(f'SOURCES("a.f90") FFLAGS("-fwrapv -fno-sign-zero") {ops}', {"a.f90": SOURCE})
    k, found = fortlane.load(manifest, backend="cuda", math="fast"), np.int32([0, 0, 0, 2**31 - 1])
    k.oddities(4, np.array([1, np.nan, np.inf, 1]), found)
    assert found.tolist() == [0, 1, 2, 4]
    k.sides(3, x := np.array([0.0, -0.0, -2.0]))
    assert x.tolist() == [1, 1, -1]
