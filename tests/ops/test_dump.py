"""`python -m fortlane.compiler` shows the IR after a pass, and can switch a pass off."""

import subprocess
import sys

MANIFEST = 'SOURCES("a.f90")\nLOOP_OP(largest, largest, over=i)\n'
SOURCE = """subroutine largest(n, x, top, total)
  integer :: n, i
  real :: x(n), top, total
  do i = 1, n
    total = total + x(i)
    if (x(i) > top) top = x(i)
  end do
end
"""


def test_the_ir_is_shown_after_the_named_passes_and_a_skipped_pass_leaves_it_alone(project):
    def show(*options, source=SOURCE):
        command = [sys.executable, "-m", "fortlane.compiler", project(MANIFEST, {"a.f90": source}), *options]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        return done, dict(stage.split("\n", 1) for stage in done.stdout.split("! after ")[1:])

    done, stages = show("--after", "mark_accumulations", "--after", "capture_components", "--skip", "join_sums")
    assert done.returncode == 0, done.stderr
    assert list(stages) == ["capture_components", "mark_accumulations"]
    assert "top = merge(x(i), top, x(i) > top)" in stages["capture_components"]
    assert "accumulate total = total + " in stages["mark_accumulations"]

    done, stages = show("--after", "capture_components", "--skip", "merge_comparisons")
    assert "if (x(i) > top)" in stages["capture_components"]

    done, stages = show(
        "--after", "capture_components", source=SOURCE.replace("if (x(i) > top) top =", "top = top / 2 +")
    )
    assert list(stages) == ["capture_components"]
    assert done.returncode == 1
    assert done.stderr.startswith("UnsafeKernelError: a.f90:6: `top` is read before")
