"""PARTICLE_OP and VECTOR_OP, on both bindings."""

import numpy as np
import pytest

import fortlane
from helpers import PARALLEL, assert_same_as_original, particles

TYPES = """
module types
  type marker
    real(8) :: x, v(2, 2)
    integer :: cell
  end type
end module
"""
KERNELS = """
#include "fortlane.h"
module kernels
  use types
  implicit none
contains
  subroutine spin(v, m)
    integer :: m
    real(8) :: v(4)
    v(m) = v(m) + v(5 - m)
  end subroutine
  subroutine push(p, dt, cells, field, rho, fastest, drag)
    type(marker), intent(inout) :: p
    integer, intent(in) :: cells
    real(8), intent(in) :: dt, field(2, 0:cells)
    real(8), intent(inout) :: rho(0:cells), fastest
    real(8), intent(in), optional :: drag
    if (p%cell < 0) return
    p%v(:, 1) = p%v(:, 1) + dt*field(:, int(p%x))
    if (present(drag)) p%v = p%v*drag
    call spin(p%v, 1 + mod(p%cell, 4))
    SCATTER_ADD(rho(int(p%x)), &
                p%v(1, 1))
    fastest = max(fastest, p%v(2, 1))
  end subroutine
  subroutine kick(p, first, last, dt, energy, top)
    use electron_vector
    type(electron_vec), intent(inout) :: p
    integer, intent(in) :: first, last
    real(8), intent(in) :: dt
    real(8), intent(inout) :: energy, top
    real(8) :: force(VEC_LEN, 2), speed(last - first + 1), t
    integer :: i, n
    n = last - first + 1
    if (n < 1) return
    force = 0.5d0
    where (p%cell(first:last) > 0) force(first:last, 1) = p%x(first:last)
    speed = abs(p%v(first:last, 1, 1))
    do i = last, first, -1
      t = force(i, 1)*force(i, 2) + speed(i - first + 1)
      p%v(i, 1, :) = p%v(i, 1, :) + t*dt
    end do
    energy = energy + 0.5d0*sum(speed**2)
    top = max(top, maxval(p%x(first:last)))
  end subroutine
  subroutine drift(x, v, dt)
    real(8) :: x(3), v(3), dt
    x = x + v*dt
  end subroutine
end module
"""
MANIFEST = """
SOURCES("types.f90", "kernels.F90")
PARTICLES(electron, marker)
PARTICLES(ion, (real(8) :: x(3), v(3); integer :: id))
PARTICLE_OP(push, push)
VECTOR_OP(kick, kick)
PARTICLE_OP(drift, drift, particles=ion)
"""


@pytest.fixture(scope="module")
def manifest(project):
    return project(MANIFEST, {"types.f90": TYPES, "kernels.F90": KERNELS})


@pytest.fixture(scope="module")
def k(manifest, binding):
    return fortlane.load(manifest, binding=binding)


def electrons(k, n):
    x, v, cell = particles(n)
    p = k.electron(n)
    p["x"][:], p["v"][:], p["cell"][:] = x, v[:, None, None] * [[1, 2], [3, 4]], cell
    return p


@pytest.mark.parametrize("drag", [None, 0.9])
def test_a_particle_op_matches_the_original(k, drag):
    def run(driver, n):
        p, rho = electrons(k, n), np.ones(9)
        return driver(p, 0.1, 8, np.arange(18.0).reshape(2, 9), rho, -1.0, drag), rho, p.to_numpy().tobytes()

    assert_same_as_original(k, "push", run)


@pytest.mark.parametrize("settings", [{"backend": "original"}, *PARALLEL], ids=str)
def test_a_vector_op_treats_each_live_lane_once(k, settings):
    (x, v, cell), p = particles(203), electrons(k, 203)
    energy, top = k.kick.using(**settings)(p, 0.1, 2.0, -5.0)
    change = (np.where(cell > 0, x, 0.5) * 0.5 + abs(v)) * 0.1
    np.testing.assert_array_equal(np.asarray(p["v"])[:, 0], v[:, None] * [1, 2] + change[:, None])
    assert (energy, top) == (pytest.approx(2 + (v**2).sum() / 2, rel=1e-13), x.max())


def test_ordered_sums_of_a_vector_op_have_the_bits_of_the_original(k):
    assert_same_as_original(k, "kick", lambda driver, n: driver(electrons(k, n), 0.1, 2.0, -5.0), driven=False)


@pytest.mark.parametrize("vec_len", [None, 4])
def test_members_may_be_declared_in_the_manifest(manifest, vec_len):
    k = fortlane.load(manifest, vec_len=vec_len, backend="lanes")
    p, v = k.ion(77), np.arange(231.0).reshape(77, 3)
    p["v"][:] = v
    k.drift(p, 0.3)
    np.testing.assert_array_equal(np.asarray(p["x"]), v * 0.3)
