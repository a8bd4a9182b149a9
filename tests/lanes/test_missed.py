"""The compiler's own report decides what `check` says, and a loop that it misses is cut up."""

import numpy as np

import fortlane
from fortlane import cli

# No processor converts between reals and one-byte integers by whole registers of quotients like this one.
SOURCE = """subroutine kernel(n, x, y, flags)
  integer :: n, j
  real(8) :: x(n), y(n)
  integer(8) :: flags(n)
  do j = 1, n
    x(j) = (x(j) + 1)/(x(j)**2 + 2)
    flags(j) = 3*flags(j) + ishft(flags(j), int(x(j))) + flags(j)**7
    y(j) = sqrt(x(j)**2 + y(j)**2)
  end do
end
"""


def test_a_line_that_the_compiler_refuses_is_named_and_set_apart(project, capsys):
    manifest = project('SOURCES("a.f90") LOOP_OP(kernel, kernel, over=j)', {"a.f90": SOURCE})
    assert cli.main(["check", str(manifest)]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "per lane a.f90:7: the compiler does not vectorise it" in lines
    assert "SIMD a.f90:5-6, 8" in lines
    x = np.linspace(0, 1, 100)
    assert fortlane.verify(fortlane.load(manifest).kernel.using(backend="lanes"), 100, x, 2 * x, np.arange(100)).ok
