"""The compiler's own report decides what `check` says, and a loop that it misses is cut up."""

from collections import Counter

import numpy as np

import fortlane
from fortlane.cli import main as cli
from fortlane.compiler import compile as building
from fortlane.compiler.missed_loops import missed_loops

SOURCE = """subroutine kernel(n, x, y, z)
  integer :: n, j
  real(8) :: x(n), y(n), z(n)
  do j = 1, n
    x(j) = (x(j) + 1)/(x(j)**2 + 2)
    y(j) = (y(j) + x(j))/(y(j)**2 + 3)
    z(j) = sqrt(x(j)**2 + y(j)**2 + z(j)**2)
  end do
end
"""
MANIFEST = 'SOURCES("a.f90") LOOP_OP(kernel, kernel, over=j)'


def check(manifest, capsys):
    assert cli.main(["check", str(manifest)]) == 0
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_the_report_confirms_a_plain_loop(project, capsys):
    assert "SIMD a.f90:4-7" in check(project(MANIFEST, {"a.f90": SOURCE}), capsys)


def test_a_line_that_the_compiler_refuses_is_named_and_set_apart(project, capsys, monkeypatch):
    """Which lines a compiler refuses depends on its release, so the loops with line 6 are struck from its report."""
    rounds = []

    def without_line_six(loops, vectorised):
        refused = [loop for loop in loops if any(stmt.at.line == 6 for stmt in loop.body)]
        rounds.append(len(loops))
        return missed_loops([loop for loop in loops if loop not in refused], vectorised) + missed_loops(
            refused, Counter()
        )

    monkeypatch.setattr(building, "missed_loops", without_line_six)
    manifest = project(MANIFEST, {"a.f90": SOURCE})
    lines = check(manifest, capsys)
    assert "per lane a.f90:6: the compiler does not vectorise it" in lines
    assert "SIMD a.f90:4-5, 7" in lines
    assert rounds == [1, 5, 3]
    x = np.linspace(0, 1, 100)
    assert fortlane.verify(fortlane.load(manifest).kernel.using(backend="lanes"), 100, x, 2 * x, 3 * x).ok
