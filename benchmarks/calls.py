"""The cost of a call and of access to module data, against plain f2py."""

from __future__ import annotations

import hashlib
import importlib
import os
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path
from typing import Any

import numpy as np

import fortlane
from harness import options, print_table, statement_seconds, write_project

SOURCE = """
module state
  real(8) :: dt = 0, table(100) = 0
  real(8), allocatable :: rho(:)
end module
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
real(8) function series(f)
  real(8), external :: f
  real(8) :: x, term
  integer :: i
  series = 0
  do i = 1, 100
    x = i
    term = f(x)
    series = series + term
  end do
end function
"""
MANIFEST = 'SOURCES("calls.f90")' + "".join(f" ROUTINE({n}, {n})" for n in ("nothing", "scalars", "arrays", "series"))
BINDINGS = ("cffi", "f2py")
NOTHING, SCALARS, NUMPY, ARRAYS = "No arguments", "Two scalars", "Two NumPy scalars", "Three arrays and n"
# `{k}` is what has the routines, and `{k}_state` is the module.
CALLS = {
    NOTHING: "{k}.nothing()",
    SCALARS: "{k}.scalars(4, 0.5)",
    NUMPY: "{k}.scalars(four, half)",
    ARRAYS: "{k}.arrays(4, x, y, z)",
}
DATA = {
    "Read a module's scalar": "{k}_state.dt",
    "Assign a scalar": "{k}_state.dt = 0.5",
    "Read an array of fixed size": "{k}_state.table",
    "Assign 100 elements to that": "{k}_state.table = values",
    "Read an allocatable array": "{k}_state.rho",
    "Assign 100 elements to it": "{k}_state.rho = values",
}


def plain_f2py(folder: Path) -> Any:
    name = f"plain_{hashlib.sha256(f'{SOURCE}{np.__version__}'.encode()).hexdigest()[:8]}"
    if not (folder / f"{name}{sysconfig.get_config_var('EXT_SUFFIX')}").exists():
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        command = [sys.executable, "-m", "numpy.f2py", "-c", "calls.f90", "-m", name, "--backend", "meson"]
        subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, check=True, capture_output=True)
    sys.path.insert(0, str(folder))
    return importlib.import_module(name)


def main() -> None:
    chosen, manifest = options(__doc__), write_project("calls", MANIFEST, SOURCE)
    loads = {"plain": plain_f2py(manifest.parent)} | {name: fortlane.load(manifest, binding=name) for name in BINDINGS}
    if chosen.build:
        return
    names = {**loads, "x": np.ones(4), "y": np.ones(4), "z": np.zeros(4), "values": np.ones(100)}
    names |= {"four": np.int32(4), "half": np.float32(0.5), "square": lambda x: x * x}
    for name, k in loads.items():
        names[f"{name}_state"] = state = getattr(k, "modules", k).state
        state.rho = np.zeros(100)

    def nanoseconds(statements: dict[str, str]) -> dict[str, list[float]]:
        """All in one race, so that the rows can be compared."""
        spelt = [statement.format(k=name) for statement in statements.values() for name in loads]
        seconds = np.reshape(statement_seconds(spelt, names, 10 if chosen.quick else 200), (-1, len(loads)))
        return dict(zip(statements, (1e9 * seconds).tolist(), strict=True))

    times = nanoseconds(CALLS | DATA | {"A call with 100 callbacks": "{k}.series(square)"})
    with (busy := threading.Lock()):
        threading.Thread(target=busy.acquire).start()
        times |= nanoseconds({f"{title}, beside another thread": CALLS[title] for title in (SCALARS, ARRAYS)})
    print_table(
        ["", "Plain f2py, ns", *(title for name in BINDINGS for title in (f"Binding `{name}`, ns", "Over plain"))],
        ([title, plain, cffi, cffi / plain, f2py, f2py / plain] for title, (plain, cffi, f2py) in times.items()),
    )


if __name__ == "__main__":
    main()
