"""The generated loop is compiled under the user's flags."""

import numpy as np
import pytest

import fortlane
from fortlane.compiler.bindings.maps import wrappers
from helpers import assert_same_bytes, driven_loops

SOURCE = """
module flagged
contains
  elemental subroutine first_name_that_is_quite_long(x, n, is_on, y)
    real(8), intent(in) :: x
    integer, intent(in) :: n
    logical, intent(in), optional :: is_on
    real(8), intent(out) :: y
    y = x + n
    if (present(is_on)) y = merge(y, -y, is_on)
  end subroutine
end module
"""
FLAGS = {
    "-std=f95 -fimplicit-none -fcheck=all -Wall -Werror -fno-automatic -ffree-line-length-72 -fopenmp": np.float64,
    "-freal-8-real-4 -finteger-4-integer-8 -fno-realloc-lhs -fno-underscoring -O0": np.float32,
}


@pytest.mark.parametrize("flags", FLAGS)
def test_a_map_under_flags(project, flags):
    entries = "MAP_OP(op, first_name_that_is_quite_long) ROUTINE(serial, first_name_that_is_quite_long)"
    k = fortlane.load(project(f'SOURCES("a.f90") FFLAGS("{flags}") {entries}', {"a.f90": SOURCE}))
    x, n = np.arange(300, dtype=FLAGS[flags])[::-1, None], np.arange(7)
    wanted = (x + n).astype(x.dtype)
    for driver in 2 * (k.serial, *(k.op.using(backend=backend) for backend in ("original", "threads", "lanes"))):
        assert_same_bytes((driver(x, n), driver(x, n, n < 3)), (wanted, np.where(n < 3, wanted, -wanted)))
    assert driven_loops(k) == 8


def test_a_loop_that_the_compiler_rejects_blocks_only_arrays(project, monkeypatch):
    monkeypatch.setattr(wrappers, "_MOST_AXES", "no_such_constant")
    k = fortlane.load(project('SOURCES("a.f90") ROUTINE(add, first_name_that_is_quite_long)', {"a.f90": SOURCE}))
    assert k.add(1, 2) == 3
    with pytest.raises(fortlane.UnsupportedError, match="the compiler rejects the loop"):
        k.add([1], 2)
