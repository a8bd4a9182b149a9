"""Declarations for which the plainest shim would crash gfortran, or its code."""

import pytest

import fortlane

SOURCE = """
module shapes
  type :: base
    integer :: b = 1
  end type
  type, extends(base) :: child
    integer :: c = 2
  end type
  type :: tagged
    character(3), allocatable :: tag
  end type
end module
module m
  use shapes
  class(base), allocatable :: many(:)
  character(3), allocatable :: word
contains
  character(3) function three()
    three = 'ab'
  end function
  character function one()
    one = 'x'
  end function
  function allocated_three() result(s)
    character(3), allocatable :: s
    s = 'abcd'
  end function
  subroutine make(s)
    character(3), allocatable, intent(out) :: s
    s = 'new'
  end subroutine
  subroutine toggle(s)
    character(3), allocatable, intent(inout) :: s
    if (allocated(s)) then
      word = s
      deallocate(s)
    else
      s = 'on'
    end if
  end subroutine
  subroutine fill()
    allocate(child :: many(0:2))
    many(2)%b = 9
  end subroutine
end module
"""


@pytest.fixture(scope="module")
def k(project):
    entries = "".join(f"ROUTINE({n}, {n})" for n in ("three", "one", "allocated_three", "make", "toggle", "fill"))
    return fortlane.load(project(f'SOURCES("a.f90") {entries}', {"a.f90": SOURCE}))


def test_strings_of_constant_length_come_back(k):
    assert (k.three(), k.one(), k.allocated_three(), k.make()) == ("ab", "x", "abc", "new")
    assert (k.toggle(None), k.toggle("off"), k.modules.m.word) == ("on", None, "off")


def test_a_member_that_is_an_allocatable_string(k):
    assert (k.types.tagged().tag, k.types.tagged(tag="ab").tag) == (None, "ab")


def test_an_allocatable_array_of_a_class(k):
    k.fill()
    assert [(each.b, each.c) for each in k.modules.m.many] == [(1, 2), (1, 2), (9, 2)]
