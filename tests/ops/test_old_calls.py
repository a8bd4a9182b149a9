"""Calls without an interface whose arguments differ from the dummies, and ops on procedures that few can call."""

import ctypes

import numpy as np
import pytest

import fortlane
from helpers import assert_same_as_original, build_plain, call_plain, driven_loops, particles, plan

LIBRARY = """
subroutine lerp(m, cell, part, found)
  integer :: m, cell(m)
  real(8) :: part(*), found(m, 1)
  do k = 1, m
    found(k, 1) = cell(k)*part(k)
  end do
end
subroutine bump(a, mode, unused)
  real(8) :: a, unused
  a = a + mode
  if (mode > 100) unused = 0
end
real(8) function halve(a)
  real(8) :: a
  a = a/2
  halve = a
end
subroutine through(f, a)
  real(8) :: a
  external f
  call f(a, 2)
  call f(a, 3, a, a)
end
subroutine turn(how, a)
  character :: how
  real(8) :: a
  if (how == 'N') a = -a
end
subroutine add_pair(v)
  real(8) :: v(2)
  v(1) = v(1) + v(2)
end
"""
LOOPS = {
    "loose": """call lerp(1, id(j), t, u); call lerp(one, 3, 2*u, t); call bump(pair, 1, t, id(j)); call bump(u, 2)
    call halve(t); call through(bump, u); call turn('No', u); call turn('Yes', t); x(j) = t + pair(1); y(j) = u""",
    "neighbours": "first = t; second = y(j); call add_pair(first); x(j) = first",
}
HEAD = """
subroutine {}(n, x, y, id)
  integer :: id(n), one
  real(8) :: x(n), y(n), t, u, pair(2), first, second
  common /both/ first, second
  external bump
  one = min(n, 1)
  do j = 1, n
    t = x(j); pair = y(j)
    {}
  end do
end
"""
HIDDEN = """
module grid
  real(8) :: last__ = 0
  interface
    module subroutine outer(n, x)
      real(8) :: x(n)
    end subroutine
  end interface
  interface scaled
    module procedure scaled, scaled_once
  end interface
contains
  subroutine scaled(x)
    real(8) :: x(:)
    do i = 1, size(x); x(i) = 2*x(i); end do
  end subroutine
  subroutine scaled_once(x)
    real(8) :: x
    x = 2*x
  end subroutine
end module
submodule (grid) works
  integer, parameter :: none = 0
  real(8) :: scratch
contains
  module subroutine outer(n, x)
    real(8) :: x(n + none)
    call own(n, x)
    last__ = scratch
  end subroutine
  subroutine own(n, x)
    real(8) :: x(n)
    do i = 1, n; scratch = x(i) + 1; x(i) = scratch**2; end do
  end subroutine
end submodule
subroutine host(n, x)
  real(8) :: x(n), t, shift
  shift = 3
  call inner()
  x(1) = t + i
contains
  subroutine inner()
    do i = 1, n; t = x(i) + shift; x(i) = sibling(); end do
  end subroutine
  real(8) function sibling()
    sibling = t*shift
  end function
end subroutine
subroutine set_up(n, x)
  real(8) :: x(n), z(*), top
  do i = 2, n; x(i) = x(i - 1); end do
  return
entry advance(n, z, top)
  do i = 1, n; top = z(i); z(i) = -top; end do
end subroutine
"""


@pytest.fixture(scope="module")
def manifest(project):
    entries = [f"LOOP_OP({name}, {name}, over=j)" for name in LOOPS]
    entries += [f"LOOP_OP({name}, {name}, over=i)" for name in ("scaled", "own", "advance")]
    entries += ["LOOP_OP(inner, host::inner, over=i)", "ROUTINE(outer, outer)", "ROUTINE(host, host)"]
    sources = {"a.f90": "".join(HEAD.format(*pair) for pair in LOOPS.items()), "b.f90": LIBRARY, "c.f90": HIDDEN}
    return project("\n".join(['SOURCES("*.f90")', 'FFLAGS("-O2 -fallow-argument-mismatch")', *entries]), sources)


@pytest.fixture(scope="module")
def k(manifest):
    return fortlane.load(manifest, backend="lanes", threads=3)


@pytest.mark.parametrize("name", LOOPS)
def test_a_loose_call_has_the_bytes_of_a_plain_build(k, manifest, name):
    """A callee that reaches past a scalar, to its neighbour in COMMON, leaves the loop to the original."""
    built = build_plain(["a.f90", "b.f90"], manifest.with_name(f"{name}.so"), ["-fallow-argument-mismatch"])
    routine = ctypes.CDLL(built)[f"{name}_"]

    def run(driver, n):
        driver(n, *(given := particles(n)))
        return given

    def run_plain(n):
        return run(lambda *given: call_plain(routine, *given), n)

    assert_same_as_original(k, name, run, driven=name == "loose", plain=run_plain)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("call lerp(id(j), 1, first, u)", "a scalar is passed for the array"),
        ("call turn('N', t, u)", "arguments do not match"),
        ("call bump(id(j), 1)", "type or rank is not that of the dummy `a`"),
    ],
)
def test_a_loose_call_that_may_not_work_is_refused(line, cause):
    with pytest.raises(fortlane.UnsafeKernelError, match=cause):
        plan("LOOP_OP(a, a, over=j)", HEAD.format("a", line + "; x(j) = u") + LIBRARY)


def test_the_loops_of_hidden_procedures_run_when_their_hosts_do(k):
    start, before = np.arange(5000.0), driven_loops(k)
    k.outer(len(start), x := start.copy())
    assert np.array_equal(x, (start + 1) ** 2) and k.modules.grid.last__ == 5000
    k.host(len(start), x := start.copy())
    assert np.array_equal(x[1:], 3 * (start[1:] + 3)) and x[0] == 5002 + 5001
    assert driven_loops(k) == before + 2
    with pytest.raises(fortlane.Error, match="contained in the subroutine `host`"):
        k.inner()


def test_an_op_may_name_an_entry_point_or_the_procedure_that_has_its_generics_name(k):
    x, before = np.arange(5000.0), driven_loops(k)
    k.scaled(x)
    assert k.advance(len(x), x, 0.0) == 2 * 4999
    assert np.array_equal(x, -2 * np.arange(5000.0)) and driven_loops(k) == before + 2


def test_only_a_loop_op_may_name_an_internal_procedure():
    with pytest.raises(fortlane.ManifestError, match="nothing else can call `inner`"):
        plan("HOOK(inner, inner)", HIDDEN)
