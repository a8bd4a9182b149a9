"""fortlane's own share of a build, for one op in a large made-up code. Usage: large.py [LINES ...] [--compile]"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from pathlib import Path

import fortlane
from fortlane.build.cache import Variant
from fortlane.build.toolchain import Toolchain
from fortlane.generate import generate

ROUTINE = """  subroutine step_{m}_{r}(n, x, y, dt)
    integer :: n, i
    real(wp) :: x(n), y(n), dt
    do i = 1, n
{body}
    end do
  end subroutine
"""


def module(m: int) -> str:
    """About 500 lines: data, a type and twenty routines."""
    data = "".join(f"  real(wp) :: s_{m}_{v} = {v}, t_{m}_{v}(3)\n" for v in range(8))
    data += "".join(f"  real(wp), allocatable :: a_{m}_{v}(:, :)\n" for v in range(4))
    data += f"  type kind_{m}\n    integer :: n\n    real(wp), allocatable :: v(:)\n  end type\n"
    body = "\n".join(f"      y(i) = y(i) + dt*x(i)*s_{m}_{line % 8}" for line in range(18))
    routines = "".join(ROUTINE.format(m=m, r=r, body=body) for r in range(20))
    return f"module part_{m}\n  use precision\n  implicit none\n{data}contains\n{routines}end module\n"


def timed(action: str, lines: int, started: float) -> None:
    print(f"{lines:>9,} lines  {action:<28}{time.perf_counter() - started:7.2f} s", flush=True)


def measure(lines: int, folder: Path, with_compiler: bool) -> None:
    (folder / "precision.F90").write_text("module precision\n  integer, parameter :: wp = kind(1d0)\nend module\n")
    for m in range(lines // 500):
        (folder / f"part_{m}.F90").write_text(module(m))
    (manifest := folder / "kernels.h").write_text('SOURCES("*.F90") LOOP_OP(step, step_0_0, over=i)')
    started = time.perf_counter()
    generate(manifest, Variant(), Toolchain.find()).project.write(folder / "generated")
    timed("generate", lines, started)
    if with_compiler:
        for action in ("cold load", "cached load", "load after editing one file"):
            if "editing" in action:
                (folder / "part_1.F90").write_text(module(1).replace("dt*x", "2*dt*x"))
            started = time.perf_counter()
            fortlane.load(manifest)
            timed(action, lines, started)


if __name__ == "__main__":
    for size in [int(word) for word in sys.argv[1:] if word.isdigit()] or [50_000, 500_000]:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["FORTLANE_CACHE"] = os.path.join(scratch, "cache")
            measure(size, Path(scratch), "--compile" in sys.argv)
