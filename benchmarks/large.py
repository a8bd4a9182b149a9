"""fortlane's own share of a build, and the times of a load, for one op in a large made-up code."""

from __future__ import annotations

import os
import tempfile
from functools import partial
from itertools import zip_longest
from pathlib import Path

import fortlane
from fortlane.build.cache import Variant
from fortlane.build.toolchain import Toolchain
from fortlane.compiler.generate import generate
from harness import Entrant, options, print_table, race

STEPS = (
    "fortlane's own work, preprocessing included",
    "A cold load, with the compiler",
    "A cached load",
    "A load after editing one file",
)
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


def measure(lines: int, with_compiler: bool) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["FORTLANE_CACHE"] = str(folder / "cache")
        (folder / "precision.F90").write_text("module precision\n  integer, parameter :: wp = kind(1d0)\nend module\n")
        for m in range(lines // 500):
            (folder / f"part_{m}.F90").write_text(module(m))
        (manifest := folder / "kernels.h").write_text('SOURCES("*.F90") LOOP_OP(step, step_0_0, over=i)')
        load = partial(fortlane.load, manifest)
        steps = [
            Entrant(
                STEPS[0], lambda: generate(manifest, Variant(), Toolchain.find()).project.write(folder / "generated")
            ),
            Entrant(STEPS[1], load),
            Entrant(STEPS[2], load),
            Entrant(STEPS[3], load, partial((folder / "part_1.F90").write_text, module(1).replace("dt*x", "2*dt*x"))),
        ]
        return list(race(steps if with_compiler else steps[:1], 1).values())


def main() -> None:
    chosen = options(__doc__)
    if not chosen.build:
        compiled, read = (1000, 5000) if chosen.quick else (50_000, 500_000)
        rows = zip_longest(STEPS, measure(compiled, True), measure(read, False))
        print_table(["Seconds", f"{compiled:,} lines", f"{read:,} lines"], rows)


if __name__ == "__main__":
    main()
