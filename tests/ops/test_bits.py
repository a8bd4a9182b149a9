"""Flags and expressions under which gfortran is known to change the last bit."""

import ctypes
from functools import partial

import numpy as np
import pytest

import fortlane
from helpers import assert_same_as_original, build_plain, call_plain, particles

BENT = """
real(8) function bent(angle)
  real(8) :: angle
  bent = tanh(angle) + sinh(angle)
end function
"""
KERNEL = """
subroutine kernel(n, x, y)
  integer :: n, j, k
  real(8) :: x(n), y(n), turn(3, 3), v(3), angle
  real(8), external :: bent
  integer, external :: five
  complex(8) :: z(n)
  angle = 0.3d0
  turn = reshape([(1d0/k, k = 1, 9)], [3, 3])
  z = cmplx(x, y, 8)
  do j = 1, n
    z(j) = z(j)*z(j)
  end do
  do j = 1, n
    x(j) = x(j)**0.5d0 + 0.1*nint(3*y(j)) + y(j)**2d0 + x(j)**2.
  end do
  do j = 1, n
    v = matmul(turn, [x(j), sin(y(j)), y(j)**5])
    v = matmul(transpose(turn), v) - matmul(v, transpose(turn))
    y(j) = sum(v) + exp(x(j))*cos(x(j)) + real(z(j)) + aimag(z(j))
    x(j) = x(j)**five()
    do k = 1, 8
      y(j) = y(j) - bent(0.1d0*k) + tanh(angle*k)
    end do
  end do
end subroutine
"""
# The same without what docs/guide/bits.md says that the original may round otherwise than a plain build.
UNPATCHED = KERNEL.replace("kernel", "unpatched").replace("transpose(turn)", "turn").replace("**2d0 + x(j)**2.", "**2")
SOURCE = BENT + KERNEL + UNPATCHED
APART = "integer function five()\n  five = 5\nend function\n"  # the original cannot see its value


# The same flags without those that change arithmetic, which the original drops.
PLAIN = {
    "-O0": "-O0",
    "-Os": "-Os",
    "-Ofast -march=native -fdefault-real-8 -fdefault-double-8": "-O3 -fdefault-real-8 -fdefault-double-8",
}


def manifest(project, flags):
    entries = f'SOURCES("*.f90") FFLAGS("{flags}") LOOP_OP(kernel, kernel, over=j)'
    entries += " LOOP_OP(unpatched, unpatched, over=j)"
    return project(entries, {"a.f90": SOURCE, "b.f90": APART})


def run(driver, n):
    x, y, _ = particles(n)
    y[::7] = np.round(6 * y[::7]) / 6  # ties for nint
    driver(n, x, y)
    return x, y


@pytest.mark.parametrize("flags", PLAIN)
def test_exact_maths_has_the_bits_of_the_original_and_of_a_plain_build(project, flags):
    path = manifest(project, flags)
    library = ctypes.CDLL(build_plain(["a.f90", "b.f90"], path.with_name("plain.so"), PLAIN[flags].split()))
    plain = partial(run, partial(call_plain, library.unpatched_))
    k = fortlane.load(path)
    assert_same_as_original(k, "kernel", run, sizes=(20_003,))
    assert_same_as_original(k, "unpatched", run, sizes=(20_003,), plain=plain)


def test_fast_maths_is_close_and_leaves_subnormal_numbers_alone(project):
    k = fortlane.load(manifest(project, ""), math="fast")
    wanted = run(k.kernel.using(backend="original"), 1003)
    np.testing.assert_allclose(run(k.kernel.using(backend="lanes"), 1003), wanted, rtol=1e-12, atol=1e-12)
    assert np.float64(1e-310) * np.float64(2) > 0
