"""The floating-point environment and the stack of the threads that run a loop."""

import ctypes

import numpy as np
import pytest

import fortlane
from fortlane.build.flags import X86
from helpers import PARALLEL, assert_same_bytes, driven_loops

MODES = """subroutine thirds(n, x, hits, mode)
  use ieee_arithmetic
  real(8) :: x(n)
  integer, intent(in) :: hits(n), mode
  if (mode == 1) call ieee_set_rounding_mode(ieee_down)
  if (mode == 2) call ieee_set_underflow_mode(.false.)
  if (mode == 3) call ieee_set_halting_mode(ieee_divide_by_zero, .true.)
  do i = 1, n
    if (hits(i) /= 0) x(i) = x(i)/hits(i) + anint(x(i))/hits(i)
  end do
end
subroutine gives_up(callback)
  use ieee_arithmetic
  interface
    subroutine callback()
    end subroutine
  end interface
  call ieee_set_rounding_mode(ieee_up)
  call ieee_set_halting_mode(ieee_divide_by_zero, .true.)
  call callback()
  stop 'given up'
end
module lasting
  use ieee_arithmetic
contains
  subroutine round_up()
    call ieee_set_rounding_mode(ieee_up)
  end subroutine
  real(8) function ratio(a, b)
    real(8), intent(in) :: a, b
    ratio = a/b
  end function
end module
"""
# 9.6 MB of scratch, in arrays that each would fit on the stack
LAYERS = 40
SCRATCH = f"""subroutine columns(n, m, x)
  real(8) :: x(n)
  do i = 1, n
    call solve(m, x(i))
  end do
end
subroutine solve(m, x)
  real(8) :: x
{"".join(f"real(8) :: w{a}(30000){chr(10)}" for a in range(LAYERS))}
  w0(:m) = x
{"".join(f"w{a}(:m) = w{a - 1}(m:1:-1) + 1{chr(10)}" for a in range(1, LAYERS))}
  x = sum(w{LAYERS - 1}(:m))/m
end
"""
FLAGS = """subroutine means(n, x, hits, divided)
  use ieee_exceptions, asked => ieee_get_flag
  real(8) :: x(n)
  integer, intent(in) :: hits(n)
  logical, intent(out) :: divided
  do i = 1, n
    if (hits(i) > 0) x(i) = x(i)/(hits(i) - 1)
  end do
  call asked(ieee_divide_by_zero, divided)
end
"""
N = 20_000
DIVIDED_BY_ZERO = 4 if X86 else 2  # FE_DIVBYZERO


@pytest.fixture(scope="module")
def manifest(project):
    ops = " ".join(f"LOOP_OP({name}, {name}, over=i)" for name in ("thirds", "columns"))
    routines = " ".join(f"ROUTINE({name}, {name})" for name in ("gives_up", "round_up", "ratio"))
    return project(f'SOURCES("*.f90") {ops} {routines}', {"modes.f90": MODES, "scratch.f90": SCRATCH})


def python_is_untouched():
    with np.errstate(divide="ignore"):
        return (np.array([1.0, 1.0]) / [3, 0]).tolist() == [float.fromhex("0x1.5555555555555p-2"), np.inf]


@pytest.mark.parametrize(("mode", "is_driven"), [(1, False), (2, True), (3, False)])
def test_every_back_end_follows_the_modes_of_the_caller(manifest, mode, is_driven):
    k, hits = fortlane.load(manifest), np.tile(np.int32([0, 3]), N // 2)

    def result(mode, **settings):
        x = np.random.default_rng(0).choice([1, 0.5, -0.5, 5e-308], N)
        k.thirds.using(**settings)(N, x, hits, mode)
        return x

    usual, wanted = result(0, backend="original"), result(mode, backend="original")
    assert (usual != wanted).any() or mode == 3
    for settings in PARALLEL:
        assert_same_bytes(result(0, **settings), usual)
        before = driven_loops(k)
        assert_same_bytes(result(mode, **settings), wanted)
        assert (driven_loops(k) > before) == is_driven


def test_modes_reach_neither_a_callback_nor_the_calls_after_a_stop(manifest):
    k, seen = fortlane.load(manifest), []
    with pytest.raises(fortlane.FortranError, match="given up"):
        k.gives_up(lambda: seen.append(python_is_untouched()))
    assert [*seen, python_is_untouched(), k.ratio(1, 3)] == [True, True, 1 / 3]


def test_a_mode_that_outlasts_its_call_holds_for_the_fortran_alone(manifest):
    k = fortlane.load(manifest)
    k.round_up()
    assert python_is_untouched()
    assert k.ratio(1, 3) == k.ratio.submit(1, 3).result() == np.nextafter(1 / 3, 1)


def test_a_program_sees_the_flags_of_the_original_and_no_others(project):
    k = fortlane.load(project('SOURCES("a.f90") LOOP_OP(means, means, over=i)', {"a.f90": FLAGS}))
    for settings in PARALLEL:
        hits = np.tile(np.int32([0, 3]), N // 2)
        assert not k.means.using(**settings)(N, np.ones(N), hits)
        hits[-1] = 1
        assert k.means.using(**settings)(N, np.ones(N), hits)


def test_workers_give_back_the_flags_that_they_raise(project):
    source = "subroutine inverses(n, x)\nreal(8) :: x(n)\ndo i = 1, n\nx(i) = 1/x(i)\nend do\nend\n"
    manifest = project(
        'SOURCES("a.f90") FFLAGS("-ffpe-trap=zero") LOOP_OP(inverses, inverses, over=i)', {"a.f90": source}
    )
    inverses, maths = fortlane.load(manifest, backend="threads", threads=3).inverses, ctypes.CDLL("libm.so.6")
    raised = set()
    for place in range(0, 50 * N, N):  # in the chunks of every thread
        x = np.ones(50 * N)
        x[place] = 0
        maths.feclearexcept(-1)
        inverses(len(x), x)
        raised.add(maths.fetestexcept(DIVIDED_BY_ZERO))
    assert raised == {DIVIDED_BY_ZERO}


def test_large_scratch_fits_on_threads_with_small_stacks(manifest, python):
    fortlane.load(manifest)
    script = """
        import sys, threading, fortlane, numpy as np
        k, x = fortlane.load(sys.argv[1], backend="threads", threads=3), np.ones(9)
        k.columns(9, 30000, x)
        threading.stack_size(2**18)
        thread = threading.Thread(target=k.columns, args=(9, 30000, x))
        thread.start(), thread.join()
        print(set(x.tolist()))
    """
    assert python(script, manifest, OMP_STACKSIZE="256K") == f"{{{1.0 + 2 * (LAYERS - 1)}}}\n"
