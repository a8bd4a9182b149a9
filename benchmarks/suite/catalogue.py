"""What Python has to know of each kernel.

Kernel NAME has the manifest fortran/NAME.h. Its data and its `setup(count)` are in `NAME_module`, and its whole loop
is the subroutine NAME.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORTRAN = Path(__file__).resolve().parent / "fortran"
Array = NDArray[Any]


@dataclass(frozen=True)
class Kernel:
    """`arrays` have a last index for each particle, or are a grid's results. `sums` are what the loop adds to.

    `cell` gives the keys that sort the particles by their place in the tables, the least significant first.
    """

    name: str
    arrays: str
    sums: str = ""
    arguments: str = ""
    cell: Callable[[Mapping[str, Array]], Any] | None = None
    commons: str = ""
    grid: bool = False
    external: bool = False

    @property
    def manifest(self) -> Path:
        return FORTRAN / f"{self.name}.h"

    @property
    def sources(self) -> list[Path]:
        return [FORTRAN / name for name in re.findall(r'"(.+?)"', self.manifest.read_text())]

    @property
    def module(self) -> str:
        return f"{self.name}_module"

    def order(self, data: Mapping[str, Array]) -> Array:
        assert self.cell
        return np.lexsort(np.floor(np.atleast_2d(self.cell(data))))


def _cells(names: str, width: float = 1) -> Callable[[Mapping[str, Array]], Any]:
    return lambda data: np.array([data[name] for name in names.split()]) / width


_ALL = (
    Kernel("light_push", "part", "energy", cell=lambda data: data["part"][:2]),
    Kernel("deposit", "x y w", "rho", cell=_cells("x y")),
    Kernel("single_push", "xs ys us vs", cell=_cells("xs ys")),
    Kernel("boris", "markers", cell=lambda data: data["markers"]["x"].T),
    Kernel("cubic_gather", "x y z w", cell=_cells("x y z")),
    Kernel("table_search", "vx vy vz"),
    Kernel("newton", "vx w"),
    Kernel("mirror", "x z vz w"),
    Kernel("gyro_wave", "x y z vz w"),
    Kernel("esirkepov", "list", "jx jy jz", cell=lambda data: 2 * data["list"]["part_pos"].T),
    Kernel("wakefield", "xp yp zp uxp uyp uzp", arguments="n xp yp zp uxp uyp uzp", cell=_cells("xp yp zp", 0.25)),
    Kernel(
        "gyro_charge",
        "zion wpion wtion jtion",
        "densityi",
        cell=lambda data: [30 * data["zion"][1], 80 * np.sqrt(2 * data["zion"][0])],
    ),
    Kernel(
        "tracking",
        "x xp y yp sigm dpsv lost",
        arguments="n x xp y yp sigm dpsv lost",
        commons="lattic rfcav",
        external=True,
    ),
    Kernel("undulator", "xpart ypart px py gamma theta", "crsource", cell=_cells("xpart ypart", 4e-6)),
    Kernel("pair_forces", "fxx fyy fzz", "engcpe virial"),
    Kernel("parcels", "xtra ytra ztra level itra", cell=_cells("xtra ytra level")),
    Kernel("neutrons", "bank", "flux", cell=lambda data: 100 * np.log(data["bank"]["erg"])),
    Kernel("droplets", "drops", "condensed"),
    Kernel("field_lines", "lines", cell=lambda data: 32 * data["lines"]["y"].T[:2]),
    Kernel("collisions", "ions"),
    Kernel("stencil", "new", grid=True),
    Kernel("weno", "qnew", grid=True),
)
KERNELS = {kernel.name: kernel for kernel in _ALL}
