"""`private=`, `independent=`, `pure=` and `random=`."""

import numpy as np
import pytest
from scipy.special import cbrt
from scipy.stats import kstest

import fortlane
from helpers import PARALLEL, assert_same_as_original, assert_same_bytes, particles, plan

SOURCE = """
module m
  use, intrinsic :: iso_c_binding, only: c_double
  implicit none
  type ion_type
    real(8) :: v(2)
    real(4) :: w
  end type
  real(8) :: held = 0
  interface
    real(c_double) function root(x) bind(c, name="cbrt")
      import :: c_double
      real(c_double), value :: x
    end function
  end interface
contains
  subroutine correlated(n, x, y, id)
    integer :: n, id(n), j
    real(8) :: x(n), y(n)
    do j = 1, n
      if (id(j) > 0) held = x(j)
      if (id(j) > 1) y(j) = held
    end do
  end subroutine
  subroutine permute(n, order, x, y)
    integer :: n, order(n), j
    real(8) :: x(n), y(n)
    do j = 1, n
      y(order(j)) = y(order(j))*2 + x(j)
    end do
  end subroutine
  subroutine roots(n, x, y)
    integer :: n, j
    real(8) :: x(n), y(n), pair(2), sine
    real(8), external :: length
    do j = 1, n
      pair = [x(j), y(j)]
      call sine_of(x(j), sine)
      y(j) = root(x(j)) + length(2, pair) + sine
    end do
  end subroutine
  real function ran3(seed)
    integer :: seed
    seed = mod(16807*mod(seed, 100000), 2147483647)
    ran3 = seed/2147483647.0
  end function
  subroutine draw(n, x, y, id)
    integer :: n, id(n), j, seed
    real(8) :: x(n), y(n), pair(2)
    seed = 5
    do j = 1, n
      call random_number(pair)
      x(j) = pair(1)
      do while (ran3(seed) < pair(2)*0.9)
        id(j) = id(j) + 1
      end do
      y(j) = ran3(seed)
    end do
    if (n > 0) y(1) = y(1) + ran3(seed)
  end subroutine
  subroutine scatter_one(p)
    type(ion_type) :: p
    call random_number(p%v)
    call random_number(p%w)
  end subroutine
end module
real(8) function length(n, v)
  real(8) :: v(n)
  character(20) :: text
  write (text, '(i0)') n
  length = sqrt(sum(v**2))
end function
subroutine sine_of(x, sine)
  real(8), intent(in) :: x
  real(8), intent(out) :: sine
  sine = sin(x)
end subroutine
"""
VECTOR = """
subroutine scatter_some(p, first, last)
  use ion_vector
  type(ion_vec) :: p
  integer :: first, last, i
  do i = first, last
    call random_number(p%v(i, :))
  end do
  call random_number(p%w(first:last))
end subroutine
"""
MANIFEST = """
SOURCES("m.f90", "n.f90")
PARTICLES(ion, ion_type)
LOOP_OP(correlated, correlated, over=j, private=(held))
LOOP_OP(permute, permute, over=j, independent=(y))
LOOP_OP(roots, roots, over=j, pure=(root, length, sine_of))
LOOP_OP(draw, draw, over=j, random=(ran3, random_number))
PARTICLE_OP(scatter, scatter_one, random=(random_number))
VECTOR_OP(scatter_lanes, scatter_some, random=(random_number))
"""


@pytest.fixture(scope="module")
def k(project):
    return fortlane.load(project(MANIFEST, {"m.f90": SOURCE, "n.f90": VECTOR}))


def philox(counter, key):
    """Philox4x32-10, from the paper's definition."""
    for _ in range(10):
        a, b = 0xD2511F53 * counter[0], 0xCD9E8D57 * counter[2]
        counter = [(b >> 32) ^ counter[1] ^ key[0], b % 2**32, (a >> 32) ^ counter[3] ^ key[1], a % 2**32]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return counter


def test_a_promised_private_variable_ends_with_its_serial_value(k):
    def run(driver, n):
        arrays = particles(n)
        driver(n, *arrays)
        return arrays, k.modules.m.held

    assert_same_as_original(k, "correlated", run)


def test_independent_allows_a_permutation(k):
    x, y, _ = particles(1003)
    order = np.random.default_rng(1).permutation(1003)
    for settings in PARALLEL:
        got, wanted = y.copy(), y.copy()
        wanted[order] = wanted[order] * 2 + x
        k.permute.using(**settings)(1003, order + 1, x, got)
        assert_same_bytes(got, wanted)


def test_pure_procedures_are_called_as_they_are(k):
    x, y, _ = particles(203)
    for settings in PARALLEL:
        got = y.copy()
        k.roots.using(**settings)(203, x, got)
        np.testing.assert_allclose(got, cbrt(x) + np.hypot(x, y) + np.sin(x), rtol=1e-14)


def test_streams_do_not_depend_on_the_back_end(k):
    def run(driver, n):
        k.random_state = (12, 3)
        arrays = particles(n)
        driver(n, *arrays)
        return arrays, k.random_state

    assert_same_as_original(k, "draw", run)
    assert k.random_state == (12, 4)


def test_the_reference_generator_has_the_published_answers():
    assert philox([0] * 4, [0] * 2) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert philox([2**32 - 1] * 4, [2**32 - 1] * 2) == [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]
    digits_of_pi = [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344], [0xA4093822, 0x299F31D0]
    assert philox(*digits_of_pi) == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


@pytest.mark.parametrize("settings", [{"backend": "original"}, *PARALLEL], ids=str)
@pytest.mark.parametrize("name", ["scatter", "scatter_lanes"])
def test_each_particle_draws_from_philox(k, name, settings):
    seed, call, p = 0x299F31D0_24093822, 7, k.ion(131)
    k.random_state = (seed, call)
    getattr(k, name).using(**settings)(p)
    for number in (1, 64, 65, 131):
        words = [philox([draw, number, 0, call], [seed % 2**32, seed >> 32]) for draw in range(3)]
        bits = [each[0] << 20 | each[1] >> 12 for each in words]
        assert list(p["v"][number - 1]) == [(each + 0.5) / 2**52 for each in bits[:2]]
        assert p["w"][number - 1] == ((bits[2] >> 29) + 0.5) / 2**23


def test_successive_calls_draw_new_uniform_numbers(k):
    p, draws = k.ion(5000), []
    k.random_state = (1, 0)
    for _ in range(2):
        k.scatter(p)
        draws.append(np.asarray(p["v"]).ravel())
    assert kstest(np.concatenate(draws), "uniform").pvalue > 0.01
    assert abs(np.corrcoef(*draws)[0, 1]) < 0.04


def test_a_promise_about_nothing_is_an_error():
    with pytest.raises(fortlane.ManifestError, match=r"private=\(hold\).*\n.*\nDid you mean `held`"):
        plan("LOOP_OP(c, correlated, over=j, private=(held, hold))", SOURCE)
