"""One run of `check` or `load` gives every obstacle of every op, and the entries that would load."""

import re

import pytest

import fortlane
from fortlane.cli.main import main

SOURCE = """module m
  implicit none
  type pair
    real(8) :: a(8), b(8)
  end type
  type(pair) :: cell
  real(8) :: held, last, table(8)
contains
  subroutine smooth(v)
    real(8) :: v
    v = v + last
    last = v/2
  end subroutine
  subroutine state(v)
    real(8) :: v
    call smooth(v)
  end subroutine
  subroutine mixed(n, x)
    integer :: n, j
    real(8) :: x(n)
    do j = 1, n
      call state(x(j))
    end do
    do j = 1, n
      x(j) = minloc(table*x(j), 1)
    end do
  end subroutine
  subroutine promised(n, x, y, id)
    integer :: n, j, k, id(n)
    real(8) :: x(n), y(n), r
    real(8), external :: first, other
    do j = 1, n
      if (id(j) > 0) held = x(j)
      if (id(j) > 1) x(j) = held
      call random_number(r)
      y(id(j)) = first(r) + other(r)
      do k = 1, id(j)
        cell%a(k) = r
        cell%b(k) = r
      end do
      x(j) = x(j) + cell%a(id(j)/2) + cell%b(id(j)/2)
    end do
  end subroutine
  subroutine nest(n, a)
    integer :: n, i, j
    real(8) :: a(n, n)
    do j = 1, n
      do i = 2, n
        a(i, j) = a(i - 1, j)**2
      end do
    end do
  end subroutine
end module
"""
OPS = """
LOOP_OP(mixed, mixed, over=j)
LOOP_OP(promised, promised, over=j)
LOOP_OP(nest, nest, over=(j,i))
LOOP_OP(slip, nest, over=k)
"""


@pytest.fixture(scope="module")
def report(project):
    with pytest.raises(fortlane.UnsafeKernelError) as refusal:
        fortlane.load(project(f'SOURCES("a.f90") {OPS}', {"a.f90": SOURCE}))
    return str(refusal.value)


def test_each_op_has_all_its_obstacles_with_their_calls(report):
    assert "The loop calls `state` at a.f90:22, which calls `smooth` at a.f90:16." in report
    for name in ("last", "held", "random_number", "first", "other", "y", "cell%a", "cell%b", "a"):
        assert f"`{name}`" in report
    assert "`nest` has no loop over `k`" in report


def test_the_proposed_entries_load(report, project, capsys):
    entries = re.findall(r"^    (LOOP_OP\(.*)", report, re.MULTILINE)
    assert entries == [
        "LOOP_OP(mixed, mixed, over=j, line=(24))",
        "LOOP_OP(promised, promised, over=j, private=(held,cell), independent=(y), pure=(first,other), "
        "random=(random_number))",
        "LOOP_OP(nest, nest, over=j)",
    ]
    assert main(["check", str(project("\n".join(['SOURCES("a.f90")', *entries]), {"a.f90": SOURCE}))]) == 0
    assert "minloc" not in capsys.readouterr().out


def test_check_reports_on_the_other_ops_too(project, capsys):
    ops = "LOOP_OP(mixed, mixed, over=j) LOOP_OP(nest, nest, over=j)"
    assert main(["check", str(project(f'SOURCES("a.f90") {ops}', {"a.f90": SOURCE}))]) == 1
    printed = capsys.readouterr()
    assert "loop over j at a.f90:47" in printed.out and "1 of 2 entries bind" in printed.out
    assert "a.f90:11: `last`" in printed.err
