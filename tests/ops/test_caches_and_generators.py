"""`cache=`, normal and type-bound generators, and promises that have no effect."""

import ctypes

import numpy as np
import pytest
from scipy.stats import kstest

import fortlane
from helpers import assert_same_as_original, build_plain, call_plain, particles, plan

SOURCE = """
module m
  implicit none
  type rng
    integer(8) :: state = 1
  contains
    procedure :: next => rng_next
    procedure :: fill => rng_fill
    procedure :: normal => rng_gauss
  end type
  type pair
    integer :: key = -99
    real(8) :: value
  end type
  type ion_type
    real(8) :: v
  end type
  type(rng) :: source
  real(8) :: season = 0, half = 0, seasons(3) = 0
  integer :: day = -99
contains
  real(8) function rng_next(self)
    class(rng) :: self
    self%state = mod(16807*self%state, 2147483647_8)
    rng_next = self%state/2147483647d0
  end function
  pure subroutine rng_fill(self, count, values)
    class(rng), intent(inout) :: self
    integer, intent(in) :: count
    real(8), intent(out) :: values(count)
    self%state = self%state + 1
    values = 1d0/self%state
  end subroutine
  real(8) function rng_gauss(self)
    class(rng) :: self
    rng_gauss = sqrt(-2*log(self%next()))
    rng_gauss = rng_gauss*cos(6.283185307179586d0*self%next())
  end function
  real function polar()
    logical, save :: has_spare = .false.
    real, save :: spare
    real :: v(2), s
    has_spare = .not. has_spare
    polar = spare
    if (.not. has_spare) return
    s = 2
    do while (s >= 1)
      call random_number(v)
      v = 2*v - 1
      s = sum(v**2)
    end do
    spare = v(1)*sqrt(-2*log(s)/s)
    polar = v(2)*sqrt(-2*log(s)/s)
  end function
  real(8) function shifted_gauss(mean)
    real(8) :: mean
    shifted_gauss = mean + source%normal()
  end function
  real(8) function factorial(k)
    integer :: k
    integer, save :: top = 1
    real(8), save :: known(80) = 1
    do while (top < k)
      top = top + 1
      known(top) = top*known(top - 1)
    end do
    factorial = known(k)
  end function
  real(8) function root(k)
    integer :: k
    integer, save :: last = -99
    real(8), save :: found, unrelated
    unrelated = k + 9
    if (k /= last) found = sqrt(unrelated)
    last = k
    root = found
  end function
  real(8) function in_a_structure(k)
    integer :: k
    type(pair), save :: last
    if (k /= last%key) last = pair(k, sqrt(k + 9d0))
    in_a_structure = last%value
  end function
  subroutine set_season(k)
    integer :: k
    if (k == day) return
    day = k
    season = sqrt(k + 9d0)
    seasons = season
  end subroutine
  subroutine set_half(k)
    integer :: k
    integer, save :: last = -99
    if (k == last) return
    last = k
    half = k/2d0
  end subroutine
  subroutine slow(p)
    type(ion_type) :: p
    p%v = root(int(p%v))
  end subroutine
{}
end module
"""
ROUTINE = """
  subroutine {}(n, x, y, id) bind(c)
    integer :: n, id(n), j
    real(8) :: x(n), y(n), t, u(3)
    do j = 1, n
      {}
    end do
  end subroutine
"""
CACHES = {
    "twice": ("y(j) = root(id(j)) + x(j)*root(id(j)/2)", "root"),
    "growing": ("y(j) = factorial(id(j) + 4)", "factorial"),
    "structured": ("y(j) = in_a_structure(id(j))", "in_a_structure"),
    "seasonal": ("call set_season(id(j))\ny(j) = season*x(j)", "set_season"),
}
DRAWS = {
    "by_binding": ("y(j) = source%next()", "next", "uniform"),
    "filled": ("u = 2\ncall source%fill(2, u)\ny(j) = u(2) + (u(3) - 2)", "rng%fill", "uniform"),
    "bound_normal": ("y(j) = source%normal()", "source%normal", "norm"),
    "spare": ("x(j) = polar()\ny(j) = polar()", "polar:normal", "norm"),
}


@pytest.fixture(scope="module")
def builds(project):
    source = SOURCE.format("".join(ROUTINE.format(name, row[0]) for name, row in (CACHES | DRAWS).items()))
    ops = [f"LOOP_OP({name}, {name}, over=j, cache=({names}))" for name, (_, names) in CACHES.items()]
    ops += [f"LOOP_OP({name}, {name}, over=j, random=({names}))" for name, (_, names, _) in DRAWS.items()]
    ops += ["PARTICLES(ion, ion_type) PARTICLE_OP(slow, slow, cache=(root))"]
    manifest = project("\n".join(['SOURCES("a.f90")', *ops]), {"a.f90": source})
    plain = build_plain([manifest.with_name("a.f90")], manifest.with_name("plain.so"))
    return fortlane.load(manifest), ctypes.CDLL(plain)


def run(driver, n):
    arrays = particles(n)
    driver(n, *arrays)
    return arrays


@pytest.mark.parametrize("name", CACHES)
def test_a_cache_changes_no_result(builds, name):
    k, library = builds
    assert_same_as_original(k, name, run, plain=lambda n: run(lambda *a: call_plain(library[name], *a), n))
    assert fortlane.verify(getattr(k, name).using(backend="threads"), 203, *particles(203)).same_bits


@pytest.mark.parametrize("backend", ["threads", "lanes"])
def test_a_kernel_of_a_container_may_have_a_cache(builds, backend):
    k, v = builds[0], np.arange(500) // 3 * 1.0
    p = k.ion(len(v))
    p["v"] = v
    k.slow.using(backend=backend, threads=3)(p)
    np.testing.assert_array_equal(p["v"], np.sqrt(v + 9))


@pytest.mark.parametrize("name", DRAWS)
def test_a_generator_keeps_its_distribution_on_every_back_end(builds, name):
    k = builds[0]

    def seeded(driver, n):
        k.random_state = (5, 0)
        return run(driver, n)

    assert_same_as_original(k, name, seeded)
    assert kstest(seeded(getattr(k, name), 20_000)[1], DRAWS[name][2]).pvalue > 0.01
    assert k.modules.m.source.state == 1


@pytest.mark.parametrize(
    ("body", "promise", "message"),
    [
        ("y(j) = polar()", "random=(polar)", r"cannot tell whether `polar`.*\n.*\nWrite random=\(polar:uniform\)"),
        ("y(j) = shifted_gauss(x(j))", "random=(shifted_gauss)", "its numbers depend on `mean`"),
        ("call set_half(id(j))", "cache=(set_half)", "keeps a part of its cache in `half`"),
        ("y(j) = x(j)", "private=(x)", "no effect, since the loop never writes `x`"),
        ("y(j) = x(j)", "independent=(x)", "no effect, since the loop never writes `x`"),
        ("t = x(j)\ny(j) = t", "independent=(t)", "`t` is a scalar"),
        ("y(j) = factorial(id(j))", "cache=(factorial), independent=(known)", "`known` is a local variable of a"),
        ("y(j) = root(id(j))", "cache=(root), private=(k)", r"private=\(k\) names nothing"),
        ("y(j) = root(id(j))", "cache=(root), pure=(root)", "`root` at a.f90:.* has a source"),
        ("y(j) = twice_of(x(j))", "cache=(twice_of)", "`twice_of` sets no saved variable"),
        ("y(j) = x(j)", "random=(next), private=(u)", r"(?s)private=\(u\) names nothing.*random=\(next\) names"),
    ],
)
def test_a_promise_that_cannot_apply_is_an_error(body, promise, message):
    twice = "real(8) function twice_of(a)\nreal(8) a\ntwice_of = 2*a\nend function"
    with pytest.raises(fortlane.Error, match=message):
        plan(f"LOOP_OP(op, loop, over=j, {promise})", SOURCE.format(ROUTINE.format("loop", body) + twice))


def test_a_redundant_promise_is_no_error():
    source = SOURCE.format(ROUTINE.format("loop", "t = x(j)\ny(j) = t"))
    assert plan("LOOP_OP(op, loop, over=j, private=(t), independent=(y))", source)
    source = SOURCE.format(ROUTINE.format("loop", "y(j) = source%normal()"))
    assert plan("LOOP_OP(op, loop, over=j, random=(rng_gauss, rng_next))", source)
