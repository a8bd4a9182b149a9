"""What only large codes have: modules without source, long chains of `use`, and long names."""

import subprocess

import numpy as np
import pytest

import fortlane
from fortlane.build.toolchain import Toolchain
from helpers import assert_same_as_original, plan

LIBRARY = """
module library
  private
  integer, parameter, public :: offset_kind = selected_int_kind(15), status_size = 3
  integer(8), parameter, public :: lowest = -2_8**40
  real, public :: not_a_constant
end module
"""
USER = """
module user
  use library, only: slots => status_size
  integer :: status(slots) = 7
end module
subroutine shift(n, offsets)
  use library
  integer(offset_kind) :: offsets(n)
  do j = 1, n
    moved = 2*j
    offsets(j) = offsets(j) + lowest + moved
  end do
end subroutine
"""
LOOP = """
subroutine loop(n, x)
  {}
  real :: x(n)
  {}
  do j = 1, n
    {}
  end do
end subroutine
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    (folder / "library.f90").write_text(LIBRARY)
    subprocess.run([*Toolchain.find().compiler, "-fsyntax-only", "library.f90"], cwd=folder, check=True)
    return f'FFLAGS("-I{folder}")\n'


def test_kinds_and_sizes_come_from_a_module_without_source(project, library):
    k = fortlane.load(project(f'SOURCES("a.f90")\n{library}LOOP_OP(shift, shift, over=j)', {"a.f90": USER}))

    def run(driver, n):
        driver(n, offsets := np.zeros(n, np.int64))
        return offsets

    assert list(k.modules.user.status) == [7, 7, 7]
    assert list(run(k.shift, 2)) == [2 - 2**40, 4 - 2**40]
    assert_same_as_original(k, "shift", run)


@pytest.mark.parametrize("module", ["library", "nowhere"])
def test_a_variable_of_a_module_without_source_is_not_typed_implicitly(library, module):
    source = LOOP.format(f"use {module}", "integer :: n, j", "not_a_constant = x(j)")
    with pytest.raises(fortlane.UnsafeKernelError, match=f"`not_a_constant`.*module `{module}`"):
        plan(f"{library}LOOP_OP(loop, loop, over=j)", source)


def test_modules_that_all_use_each_other_are_searched_once():
    uses = ["".join(f"use m{earlier}\n" for earlier in range(count)) for count in range(61)]
    modules = "".join(f"module m{number}\n{uses[number]}end module\n" for number in range(60))
    assert plan("LOOP_OP(loop, loop, over=j)", modules + LOOP.format(uses[60], "type(c_ptr) :: p", "x(j) = n"))


def test_a_long_subscript_is_soon_told_from_a_statement_function():
    name = "a_long_name_" * 5
    first = f"integer, parameter :: {name} = 1\nx({name} + 1) = 0"
    assert plan("LOOP_OP(loop, loop, over=j)", LOOP.format("", first, "x(j) = 1"))


def test_a_component_may_come_before_a_keyword_argument():
    declarations = "type grid\nreal :: width\nend type\ntype(grid) :: g"
    assert plan("LOOP_OP(loop, loop, over=j)", LOOP.format("", declarations, "x(j) = floor(g%width, kind=8)"))
