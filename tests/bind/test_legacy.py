"""Constructs of old and of very new codes."""

import numpy as np
import pytest

import fortlane

OLD = """
      SUBROUTINE SETUP(X, N)
      DIMENSION X(N), Y(M)
      SAVE TOTAL
      TOTAL = SUM(X)
      RETURN
      ENTRY APPLY(M, Y, COUNT)
      Y = Y*TOTAL
      COUNT = M
      END
      FUNCTION AREA(R)
      DOUBLE PRECISION RIM
      AREA = 3*R*R
      RETURN
      ENTRY RIM(R)
      RIM = 6*R
      END
      SUBROUTINE SIGNOF(X, *, *)
      IF (X .LT. 0) RETURN 1
      IF (X .GT. 0) RETURN 2
      END
      CHARACTER*(*) FUNCTION SHOUT(WORD)
      CHARACTER*(*) WORD
      SHOUT = WORD//'!'
      END
      SUBROUTINE WORK(W, N)
      DIMENSION W(1)
      CALL FILL(W(2), N, 2.)
      WRITE (*, 10) N
   10 FORMAT (5HIT'S , I3)
      END
      SUBROUTINE FILL(A, N, V)
      DIMENSION A(N)
      DO 10 I = 1, N
   10 A(I) = V
      END
      SUBROUTINE TOUCH(P)
      TYPE PAIR
        SEQUENCE
        INTEGER I, J
      END TYPE
      TYPE(PAIR) P
      END
      COMPLEX*16 FUNCTION TURN(Z, B)
      COMPLEX*16 Z
      BYTE B
      TURN = Z*(0, 1)**B
      END
      RECURSIVE FUNCTION IGCD(I, J) RESULT(K)
      K = I
      IF (J .NE. 0) K = IGCD(J, MOD(I, J))
      END
      RECURSIVE SUBROUTINE SWAPS(N, A, B)
      IF (N .EQ. 0) A = 7
      IF (N .GT. 0) CALL SWAPS(N - 1, B, A)
      END
      SUBROUTINE CONFIG(TEXT, DT)
      CHARACTER*(*) TEXT
      NAMELIST /RUN/ DT
      READ (TEXT, RUN)
      END
      COMMON /MAIN/ K
      K = 42
      END
"""
NEW = """
module parent
  use, intrinsic :: iso_c_binding
  implicit none
  integer, parameter :: wp = c_double
  enum, bind(c)
    enumerator :: red = 3, green
  end enum
  integer(c_int), bind(c, name='Shared') :: shared = 4
  real(c_float) :: tied
  common /block/ tied
  bind(c, name='Block') :: /block/
  interface
    module function halve(x) result(y)
      real(wp), intent(in) :: x
      real(wp) :: y
    end function
    module subroutine inspect(a, b)
      real(wp) :: a, b
    end subroutine
    function cosine(x) bind(c, name='cos')
      import
      real(c_double), value :: x
      real(c_double) :: cosine
    end function
  end interface
  interface same
    module procedure same, same_of_many
  end interface
contains
  integer function same(i)
    integer, intent(in) :: i
    same = i
  end function
  integer function same_of_many(i)
    integer, intent(in) :: i(:)
    same_of_many = sum(i)
  end function
  function handle(x) result(p)
    real(wp), intent(in), target :: x(2)
    type(c_ptr) :: p
    p = c_loc(x)
  end function
  real(wp) function second(p)
    type(c_ptr), value :: p
    real(wp), pointer :: x(:)
    call c_f_pointer(p, x, [2])
    second = x(2)
  end function
  integer function code_of(c, word)
    character(kind=selected_char_kind('ascii')), value :: c
    character(len=2), value :: word
    code_of = ichar(c) + 1000*len_trim(word)
  end function
  integer function rank_of(x)
    real(wp), allocatable, intent(in) :: x(..)
    rank_of = rank(x)
  end function
end module
module front
  use parent, half => halve, common_value => shared
  private :: red
end module
module narrow
  use front
  private
  public :: green
end module
"""
CHILD = """
submodule (parent) child
contains
  module procedure halve
    y = x/2.0_wp
  end procedure
  module subroutine inspect(a, b)
    real(wp) :: a, b
    b = a
  end subroutine
end submodule
"""
NAMES = "setup apply area rim signof shout work touch turn main halve inspect cosine same handle second rank_of"
NAMES += " igcd swaps config code_of"


@pytest.fixture(scope="module")
def manifest(project):
    text = 'SOURCES("*.f*") FFLAGS("-std=legacy") ROUTINE(half, front::half)' + "".join(
        f"ROUTINE({n}, {n})" for n in NAMES.split()
    )
    return project(text, {"old.f": OLD, "z.f90": NEW, "child.f90": CHILD})


@pytest.fixture
def k(manifest, binding):
    return fortlane.load(manifest, binding=binding)


def test_entry_points_have_their_own_dummies(k):
    k.setup([1, 2], 2)
    y = np.ones(2, np.float32)
    assert k.apply(2, y, 0.0) == 2
    assert (y.tolist(), k.area(2.0), k.rim(2.0)) == ([3, 3], 12, 12)
    with pytest.raises(ValueError, match="`y`"):
        k.apply(3, y, 0.0)


def test_an_alternate_return_is_a_result(k):
    assert [k.signof(x) for x in (-1.0, 0.0, 1.0)] == [1, 0, 2]


def test_old_declarations(k):
    w = np.zeros(4, np.float32)
    assert k.work(w, 2) is None
    assert w.tolist() == [0, 2, 2, 0]
    assert k.turn(2, 1) == 2j
    assert k.shout("hey") == "hey!"


def test_only_what_may_be_written_comes_back(k):
    assert k.igcd(12, 18) == 6
    assert tuple(k.swaps(1, 1.0, 2.0)) == (1, 7)
    assert k.config("&run dt=0.5 /", 1.0) == 0.5


def test_a_program_without_a_header_runs(k):
    k.main()
    assert k.common.main.k == 42


def test_submodules_and_interfaces(k):
    assert (k.halve(3.0), k.inspect(1.0, 0.0), k.cosine(0.0)) == (1.5, 1, 1)
    assert (k.same(2), k.same([2, 3])) == (2, 5)


def test_used_and_renamed_names_are_the_same_data(k):
    front, narrow = k.modules.front, k.modules.narrow
    front.common_value = 9
    assert (k.modules.parent.shared, front.green, narrow.green, k.half(1.0)) == (9, 4, 4, 0.5)
    assert not any([hasattr(front, "shared"), hasattr(front, "red"), hasattr(narrow, "common_value")])


def test_characters_by_value(k):
    assert k.code_of("a", "x") == 1097


def test_c_interoperability(k):
    x = np.array([1.0, 5.0])
    assert k.handle(x) == x.ctypes.data
    assert k.second(k.handle(x)) == 5
    k.common.block.tied = 2
    assert (k.modules.parent.shared, k.modules.parent.green, k.modules.parent.tied) == (4, 4, 2)


@pytest.mark.parametrize(
    ("name", "cause"), [("touch", "old.f:.*not declared in a module"), ("rank_of", "z.f90:.*assumed rank")]
)
def test_what_cannot_be_bound_says_why(k, name, cause):
    with pytest.raises(fortlane.UnsupportedError, match=cause):
        getattr(k, name)(0)
