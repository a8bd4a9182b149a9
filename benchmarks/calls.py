"""The cost of a call, against plain f2py, and the cost of a cached load. Run it on an idle machine."""

from __future__ import annotations

import importlib
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table

import fortlane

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
ROUNDS = 300  # of a millisecond each, so that some escape other processes


def plain_f2py(folder: Path) -> Any:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    command = [sys.executable, "-m", "numpy.f2py", "-c", "calls.f90", "-m", "plain", "--backend", "meson"]
    subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, check=True, capture_output=True)
    sys.path.insert(0, str(folder))
    return importlib.import_module("plain")


def nanoseconds(modules: dict[str, Any], statement: str) -> dict[str, float]:
    """The best of interleaved rounds."""
    arrays = {"x": np.ones(4), "y": np.ones(4), "z": np.zeros(4)}
    timers = {label: timeit.Timer(f"k.{statement}", globals={"k": m, **arrays}) for label, m in modules.items()}
    counts = {label: max(int(0.001 / (timer.timeit(200) / 200)), 1) for label, timer in timers.items()}
    rounds = [
        {label: timer.timeit(counts[label]) / counts[label] for label, timer in timers.items()} for _ in range(ROUNDS)
    ]
    return {label: 1e9 * min(each[label] for each in rounds) for label in modules}


def seconds(script: str) -> float:
    def once() -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", script], check=True)
        return time.perf_counter() - started

    return min(once() for _ in range(7))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["FORTLANE_CACHE"] = str(folder / "cache")
        (folder / "calls.f90").write_text(SOURCE)
        (manifest := folder / "kernels.h").write_text(MANIFEST)
        modules = {
            "plain f2py": plain_f2py(folder),
            "fortlane, cffi": fortlane.load(manifest),
            "fortlane, f2py": fortlane.load(manifest, binding="f2py"),
        }
        table = Table("ns per call", *modules, "cffi / plain f2py")
        for title, statement in CALLS.items():
            times = nanoseconds(modules, statement)
            ratio = times["fortlane, cffi"] / times["plain f2py"]
            table.add_row(title, *(f"{value:,.0f}" for value in times.values()), f"{ratio:.2f}")
        Console().print(table)
        added = seconds(f"import fortlane; fortlane.load({str(manifest)!r})") - seconds("import numpy")
        print(f"A cached load adds {added:.3f} s to importing NumPy.")


if __name__ == "__main__":
    main()
