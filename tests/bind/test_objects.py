"""Defined operators, objects that gfortran finds hard to finalise, and shims that run out of memory."""

import itertools
import operator
from functools import partial

import numpy as np
import pytest

import fortlane
from interrupts import interrupted_at

SOURCE = """
module numbers
  implicit none
  private
  public :: num, big, flag, bare, operator(*), operator(.lt.), operator(-)
  type :: num
    real(8) :: v = 0
    integer :: note = 0
  contains
    procedure :: add, same
    procedure, pass(b) :: under
    generic :: operator(+) => add
    generic :: operator(/) => under
    generic :: operator(.eq.) => same
  end type
  type, extends(num) :: big
  contains
    procedure :: add => add_big
  end type
  type :: flag
    integer :: n = 0
  end type
  type :: bare
    integer :: n = 0
  end type
  interface operator(*)
    module procedure scaled, repeated, dotted
  end interface
  interface operator(<)
    module procedure less
  end interface
  interface operator(-)
    module procedure negated
  end interface
  interface operator(**)
    module procedure repeated
  end interface
  interface operator(/=)
    module procedure differ
  end interface
contains
  type(num) function add(a, b)
    class(num), intent(in) :: a, b
    add = num(a%v + b%v)
  end function
  type(num) function add_big(a, b)
    class(big), intent(in) :: a
    class(num), intent(in) :: b
    add_big = num(a%v + b%v + 100)
  end function
  elemental logical function same(a, b)
    class(num), intent(in) :: a, b
    same = a%v == b%v
  end function
  real(8) function under(a, b)
    real(4), intent(in) :: a
    class(num), intent(in) :: b
    under = a/b%v
  end function
  elemental type(num) function scaled(s, a)
    real(8), intent(in) :: s
    type(num), intent(in) :: a
    scaled = num(s*a%v)
  end function
  type(num) function repeated(a, n)
    type(num), intent(in) :: a
    integer, intent(in) :: n
    repeated = num(a%v*n, 1)
  end function
  real(8) function dotted(a, b)
    type(num), intent(in) :: a(:), b(:)
    dotted = sum(a%v*b%v)
  end function
  logical function less(a, b)
    type(num), intent(in) :: a, b
    less = a%v < b%v
  end function
  type(num) function negated(a)
    type(num), intent(in) :: a
    negated = num(-a%v)
  end function
  logical function differ(a, b)
    type(flag), intent(in) :: a, b
    differ = mod(a%n - b%n, 2) /= 0
  end function
end module

module logic
  use numbers, only: flag
  interface operator(.and.)
    module procedure both
  end interface
contains
  integer function both(a, b)
    type(flag), intent(in) :: a, b
    both = min(a%n, b%n)
  end function
end module

module pool
  use, intrinsic :: iso_c_binding
  type :: seeded
    type(c_ptr), pointer :: state(:) => null()
    type(c_funptr), pointer :: actions(:) => null()
    integer :: n = 0
  end type
  type, extends(seeded) :: stream
  contains
    final :: drop
  end type
  type :: bundle
    class(stream), pointer :: one => null()
    class(stream), allocatable :: other
  end type
  type :: crate
    real(8), allocatable :: held(:)
  end type
  class(stream), allocatable :: current
  real(8), allocatable :: table(:)
contains
  subroutine drop(self)
    type(stream), intent(inout) :: self
    if (associated(self%state)) deallocate(self%state)
  end subroutine
  function square(n) result(a)
    integer, intent(in) :: n
    real(8) :: a(n, n)
    a = n
  end function
  function line(n) result(a)
    integer(8), intent(in) :: n
    character(n) :: a
    a = "x"
  end function
  function made(n) result(a)
    integer, intent(in) :: n
    real(8), allocatable :: a(:)
    allocate(a(n))
  end function
  integer function tried(n)
    integer(8), intent(in) :: n
    real(8), allocatable :: a(:)
    allocate(a(n), stat=tried)
    if (tried == 0) call move_alloc(a, table)
  end function
end module
"""


@pytest.fixture(scope="module")
def manifest(project):
    entries = [f"ROUTINE({name}, {name})" for name in ("square", "line", "made", "tried")]
    return project("\n".join(['SOURCES("a.f90")', *entries]), {"a.f90": SOURCE})


@pytest.fixture(scope="module")
def k(manifest):
    return fortlane.load(manifest)


def test_arithmetic_goes_to_bindings_and_interfaces(k):
    x, y, flag = k.types.num(v=3.0), k.types.big(v=4.0), k.types.flag
    assert [z.v for z in (x + x, x + y, y + x, 0.5 * x, 2 * x, np.float64(2) * x, -x)] == [6, 7, 107, 1.5, 6, 6, -3]
    assert ((x * 2).note, 1.5 / x, flag(n=3) & flag(n=2)) == (1, 0.5, 2)
    x += x
    assert x.v == 6


@pytest.mark.parametrize("misuse", ["x * 2.5", "x / 2.0", "x - x", "+x", "x ** 2", "x + None", "x <= x", "x == 3.0"])
def test_what_fortran_does_not_offer_is_a_type_error(k, misuse):
    with pytest.raises(TypeError):
        eval(misuse, {"x": k.types.num(v=3.0)})


def test_comparisons_are_fortrans(k):
    num, flag, bare = k.types.num, k.types.flag, k.types.bare()
    x, nan = num(v=3.0), num(v=np.nan)
    assert [x == num(v=3.0, note=1), x != num(v=3.0), x == k.types.big(v=3.0), nan == nan] == [True, False, True, False]
    assert [flag(n=1) == flag(n=3), flag(n=1) != flag(n=3), num() < x, num() > x] == [True, False, True, False]
    assert x not in (None, "x", bare) and bare in [bare] and bare != k.types.bare() and {x: 1}[x] == 1


def test_an_object_of_another_load_is_not_called_unequal(k, manifest):
    with pytest.raises(TypeError, match="two loads"):
        operator.eq(k.types.num(), fortlane.load(manifest).types.num())


def test_arrays_take_elemental_operators_and_those_of_their_rank(k):
    xs, x = k.types.num.array(3), k.types.num(v=2.0)
    xs["v"] = 1, 2, 3
    assert ((2.0 * xs)["v"].tolist(), (np.array([1.0, 5.0]) * x)["v"].tolist()) == ([2, 4, 6], [2, 10])
    assert ((xs == x).tolist(), (xs != xs[::-1]).tolist(), xs * xs) == ([False, True, False], [True, False, True], 14)
    with pytest.raises(ValueError, match="shapes"):
        operator.eq(xs, xs[1:])


def test_a_class_that_inherits_c_pointers_and_is_finalised_can_be_allocated(k):
    bundle = k.types.bundle(one=k.types.stream(n=1), other=k.types.stream(n=2))
    k.modules.pool.current = bundle.other
    assert (bundle.one.n, bundle.other.n, k.modules.pool.current.n) == (1, 2, 2)


def test_a_shim_that_runs_out_of_memory_raises(k, manifest, python):
    script = """
        import copy, resource, sys, numpy as np, pytest, fortlane
        k = fortlane.load(sys.argv[1])
        crate = k.types.crate()
        fortlane.allocate(crate, "held", 10**7)[-1] = 5
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (60 << 20), -1))
        calls = [(k.square, 10**4), (k.square, 2**31 - 1), (k.square, 1518500250), (k.line, 2**40), (copy.copy, crate)]
        for call, argument in [*calls, (k.made, 10**8)]:
            with pytest.raises(fortlane.FortranError, match="memory"):
                call(argument)
        for call, argument in [(k.square, 2300), (k.made, 5 * 10**6)]:  # there is room for one copy, but not for two
            try:
                call(argument)
            except fortlane.FortranError:
                pass
        print(k.square(2).tolist(), k.square(-1).shape, k.tried(2**40) > 0, crate.held[-1])
    """
    assert python(script, manifest) == "[[2.0, 2.0], [2.0, 2.0]] (0, 0) True 5.0\n"


def test_module_data_gets_its_new_shape_and_values_together_under_a_signal(k):
    pool = k.modules.pool
    for place in itertools.count(step=2):
        pool.table = [1.0]
        if not interrupted_at(place, partial(setattr, pool, "table", [2.0, 3.0])):
            break
        assert pool.table.tolist() in ([1], [2, 3])
    assert place > 10
