"""The cost of a call, against plain f2py."""

from __future__ import annotations

import importlib
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

import numpy as np

import fortlane
from harness import options, print_table, statement_seconds, write_project

SOURCE = """
subroutine nothing()
end subroutine
subroutine scalars(n, a)
  integer, intent(in) :: n
  real(8), intent(in) :: a
end subroutine
subroutine arrays(n, x, y, z)
  integer, intent(in) :: n
  real(8), intent(in) :: x(n), y(n)
  real(8), intent(inout) :: z(n)
  !f2py required n
  z = x + y
end subroutine
"""
MANIFEST = 'SOURCES("calls.f90") ROUTINE(nothing, nothing) ROUTINE(scalars, scalars) ROUTINE(arrays, arrays)'
CALLS = {"No arguments": "nothing()", "Two scalars": "scalars(4, 0.5)", "Three arrays and n": "arrays(4, x, y, z)"}


def plain_f2py(folder: Path) -> Any:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    command = [sys.executable, "-m", "numpy.f2py", "-c", "calls.f90", "-m", "plain", "--backend", "meson"]
    subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, check=True, capture_output=True)
    sys.path.insert(0, str(folder))
    return importlib.import_module("plain")


def main() -> None:
    chosen, manifest = options(__doc__), write_project("calls", MANIFEST, SOURCE)
    ours = {binding: fortlane.load(manifest, binding=binding) for binding in ("cffi", "f2py")}
    if chosen.build:
        return
    names = {"plain": plain_f2py(manifest.parent), **ours, "x": np.ones(4), "y": np.ones(4), "z": np.zeros(4)}

    def row(title: str) -> list[object]:
        statements = [f"{module}.{CALLS[title]}" for module in ("plain", *ours)]
        return [title, *(1e9 * each for each in statement_seconds(statements, names, 10 if chosen.quick else 300))]

    print_table(["ns per call", "Plain f2py", *(f"fortlane, {binding}" for binding in ours)], map(row, CALLS))


if __name__ == "__main__":
    main()
