"""Python callables as procedure dummies."""

import numba
import numpy as np
import pytest

import fortlane

MODERN = """
module modern
  implicit none
  type :: state
    real(8), allocatable :: y(:)
  end type
  abstract interface
    pure function curve(x)
      real(8), intent(in) :: x
      real(8) :: curve
    end function
  end interface
  procedure(curve), pointer :: one => null(), two => null()
contains
  function at_two(f, g)
    procedure(curve) :: f
    procedure(curve), optional :: g
    real(8) :: at_two
    at_two = f(2d0)
    if (present(g)) at_two = g(at_two)
  end function
  subroutine keep(f)
    procedure(curve) :: f
    two => one
    one => f
  end subroutine
  function kept()
    real(8) :: kept
    kept = 10*one(1d0) + two(1d0)
  end function
  subroutine visit(f, a, total)
    interface
      function f(name, a, s, count, done) result(pair)
        import
        character(*), intent(in) :: name
        real(8), intent(inout) :: a(:, :)
        type(state), intent(inout) :: s
        integer, intent(inout) :: count
        logical, intent(out) :: done
        real(8) :: pair(2)
      end function
    end interface
    real(8), intent(inout) :: a(:, :)
    real(8), intent(out) :: total
    type(state) :: s
    integer :: count
    logical :: done
    count = 1
    s%y = [1d0, 2d0]
    total = sum(f('corner', a(::2, 2:), s, count, done))
    if (done) total = total + 100*count + sum(s%y)
  end subroutine
end module
"""
LEGACY = """
      FUNCTION TRAP(F, A, B)
      TRAP = (B - A)*(F(A) + F(B))/2
      END
      SUBROUTINE HEUN(RHS, N, T, Y, H)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION Y(N)
      EXTERNAL RHS
      CALL STAGES(RHS, N, T, Y, H)
      END
      SUBROUTINE STAGES(RHS, M, T, Y, H)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION Y(*), S1(M), S2(M), TRY(M)
      CALL RHS(T, Y, S1)
      TRY = Y(1:M) + H*S1
      CALL RHS(T + H, TRY, S2)
      Y(1:M) = Y(1:M) + H*(S1 + S2)/2
      END
      SUBROUTINE SOLVE(FCN, X, IFLAG)
      DIMENSION X(2,2)
      CALL FCN(X, IFLAG)
      END
      SUBROUTINE UNUSED(F)
      EXTERNAL F
      END
"""


@pytest.fixture(scope="module")
def manifest(project):
    entries = "".join(f"ROUTINE({n}, {n})" for n in "at_two keep kept visit trap heun solve unused".split())  # noqa: SIM905
    return project(f'SOURCES("*.f*") {entries}', {"modern.f90": MODERN, "legacy.f": LEGACY})


@pytest.fixture
def k(manifest, binding):
    return fortlane.load(manifest, binding=binding)


def test_pure_optional_and_nested(k):
    assert k.at_two(lambda x: x + 1) == 3
    assert k.at_two(lambda x: x + 1, numba.njit(lambda x: x * x)) == 9
    assert k.at_two(lambda x: k.at_two(lambda y: x * y) + 1, lambda x: k.at_two(lambda y: x - y)) == 3


def test_an_exception_leaves_fortran_and_the_library_goes_on(k):
    def inner(x):
        try:
            return k.at_two(lambda y: 1 / 0)
        except ZeroDivisionError:
            raise KeyboardInterrupt from None

    with pytest.raises(KeyboardInterrupt):
        k.at_two(inner)
    with pytest.raises(TypeError, match="must return"):
        k.at_two(lambda x: None)
    with pytest.raises(TypeError, match=r"`f`.*callable"):
        k.at_two(3)
    assert k.at_two(abs) == 2


def test_fortran_may_keep_several_callables(k):
    k.keep(lambda x: 3.0)
    k.keep(lambda x: 4.0)
    assert k.kept() == 43


def test_a_callback_follows_a_drivers_rules(k):
    escaped = []

    def visitor(name, a, s, count):
        a[:] = len(name)
        s.y = [5, 6, 7]
        escaped.append(s)
        return [0.25, 0.5], count + 1, True

    a = np.zeros((3, 3), order="F")
    assert k.visit(visitor, a) == 218.75
    assert a.tolist() == [[0, 6, 6], [0, 0, 0], [0, 6, 6]]
    assert escaped[0].y is None


def test_a_bare_external_gets_its_interface_from_the_call(k):
    assert k.trap(lambda x: x * x, 1.0, 3.0) == 10

    def rhs(t, y, slope):
        slope[:] = y + t

    y = np.array([1.0, 2.0, 99.0])
    k.heun(rhs, 2, 0.0, y, 1.0)
    assert y.tolist() == [3, 5.5, 99]

    def fcn(x, flag):
        x[0, 1] = flag
        return -1

    x = np.zeros((2, 2), np.float32, order="F")
    assert k.solve(fcn, x, 4) == -1
    assert x.tolist() == [[0, 4], [0, 0]]
    with pytest.raises(fortlane.UnsupportedError, match="no call shows its interface"):
        k.unused(print)
