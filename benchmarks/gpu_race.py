"""The yardstick's push and deposit on a GPU, beside its hand-written CUDA port. gpu.py runs this.

python gpu_race.py FOLDER PARTICLES
"""

from __future__ import annotations

import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cupy
import numpy as np

import fortlane
from fortlane.abi.gpu_description import PTX
from fortlane.runtime.gpu import devices, launches

# `State` of the port.
STATE = np.dtype([("ints", "i4", 12), ("reals", "f8", 13), ("arrays", "u8", 10)])
CHECKED, PIECE, WIDTH, LAUNCHES = 20_000, 20, 128, 2000


def seconds(work: Callable[[], object], reset: Callable[[], object] = lambda: None, laps: int = 4) -> float:
    """The best lap, by the wall clock, from an idle device to an idle device."""
    best = float("inf")
    for _ in range(laps):
        reset()
        cupy.cuda.runtime.deviceSynchronize()
        started = time.perf_counter()
        work()
        cupy.cuda.runtime.deviceSynchronize()
        best = min(best, time.perf_counter() - started)
    return best


class Port:
    """The CUDA port, on copies of the library's tables. Its particles are rows of ten doubles."""

    def __init__(self, k: Any, particles: Any, cubin: Path) -> None:
        sml, eq, psn, grid = k.modules.sml_module, k.modules.eq_module, k.modules.psn_module, k.modules.grid_class.grid
        tables = eq.eq_psi_coef, eq.eq_i_coef, psn.e_phi_ff, grid.mapping, grid.nd
        tables += grid.guess_start, grid.guess_count, grid.guess_list, psn.edensity
        self.tables = [cupy.asarray(each.ravel(order="F")) for each in tables]
        self.start = cupy.asarray(particles.view(np.float64).reshape(-1, 10))
        self.cycles, self.rows, self.state = sml.sml_ncycle, self.start.copy(), np.zeros((), STATE)
        counts = [len(particles), 0, sml.sml_nphi, eq.eq_mr, eq.eq_mz, eq.eq_mpsi, grid.nnode, grid.ntriangle]
        self.state["ints"] = [*counts, *grid.guess_n, len(grid.guess_list), 0]
        steps = [eq.eq_min_r, eq.eq_min_z, eq.eq_dr_inv, eq.eq_dz_inv, eq.eq_dpsi_inv, grid.delta_phi]
        self.state["reals"] = [sml.sml_dt, sml.sml_charge, sml.sml_c_m, *steps, *grid.guess_min, *grid.inv_guess_d]
        module = cupy.RawModule(path=str(cubin))
        self.kernels = {name: module.get_function(f"{name}_kernel") for name in ("push", "deposit")}

    def reset(self) -> None:
        self.rows[...] = self.start

    def launch(self, name: str, rows: Any, cycles: int, *rest: object) -> None:
        self.state["ints"][1] = cycles
        self.state["arrays"] = [each.data.ptr for each in (*self.tables, rows)]
        self.kernels[name]((-(-len(rows) // WIDTH),), (WIDTH,), (self.state, *rest))

    def push(self) -> None:
        self.launch("push", self.rows, self.cycles)

    def push_in_order(self) -> None:
        """Sorted anew by cell and parallel speed for each piece, and put back."""
        for done in range(0, self.cycles, PIECE):
            r, z, speed = self.rows[:, 0], self.rows[:, 1], self.rows[:, 3]
            cell = (z * 40).astype(np.int64) * 1000 + (r * 40).astype(np.int64)
            order = cupy.argsort(cell + 0.49 * speed / abs(speed).max())
            self.launch("push", rows := self.rows[order], min(PIECE, self.cycles - done))
            self.rows[order] = rows

    def deposit(self) -> None:
        self.launch("deposit", self.start, 0, np.int32(1))


class Ours:
    """fortlane's push and deposit of `start`, in nanoseconds for each particle, and for a push each sub-cycle too."""

    def __init__(self, k: Any, start: Any) -> None:
        self.k, self.grid, self.session = k, k.modules.grid_class.grid, k._dispatcher.gpu.session
        self.start, self.particles = start, k.electron.from_numpy(start)

    def reset(self) -> None:
        """The deposit takes the particles to the device, outside the time."""
        self.particles.fill(self.start)
        self.k.deposit(self.particles, self.grid)

    def push(self, laps: int = 2) -> float:
        with self.k.resident():
            taken = seconds(lambda: self.k.push(self.particles, self.grid), self.reset, laps)
        return 1e9 * taken / (len(self.start) * self.k.modules.sml_module.sml_ncycle)

    def deposit(self, **settings: str) -> float:
        deposit = self.k.deposit.using(**settings)
        with self.k.resident():
            self.reset()
            return 1e9 * seconds(lambda: deposit(self.particles, self.grid), laps=10) / len(self.start)

    def launch(self) -> float:
        """Return the microseconds of a call with almost no work."""
        few = self.k.electron.from_numpy(self.start[:64])
        with self.k.resident():
            return 1e6 * seconds(lambda: [self.k.deposit(few, self.grid) for _ in range(LAUNCHES)]) / LAUNCHES

    def limit_registers(self, count: int) -> None:
        text = (self.k._library.find_image(self.session.device.capability) / PTX).read_text()
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, PTX).write_text(re.sub(r"\.maxnreg \d+", f".maxnreg {count}", text))
            self.session._kernel, self.session._programs = self.session.device.load(Path(folder)), {}


def race(ours: Ours, cubins: list[Path]) -> dict[str, bool]:
    k, start, count = ours.k, ours.start, len(ours.start)
    ports = [Port(k, start, cubin) for cubin in cubins]
    each = 1e9 / (count * ports[0].cycles)
    unsorted = each * min(seconds(port.push, port.reset) for port in ports)
    ordered = each * min(seconds(port.push_in_order, port.reset) for port in ports)
    their_deposit = 1e9 / count * min(seconds(port.deposit, laps=10) for port in ports)
    few = ports[0].start[:64]
    their_launch = seconds(lambda: [ports[0].launch("deposit", few, 0, np.int32(1)) for _ in range(LAUNCHES)])
    print(f"{count:,} unsorted particles. Times are in ns a particle, and for a push a sub-cycle. Launches are in us.")
    print(f"CUDA port: push {unsorted:.4f}, with ordering {ordered:.4f}, deposit {their_deposit:.4f}, ", end="")
    print(f"launch through CuPy {1e6 * their_launch / LAUNCHES:.1f}")
    deposit, launch, push = ours.deposit(), ours.launch(), ours.push(4)
    print(f"fortlane, exact: push {push:.4f}, deposit {deposit:.4f}, launch {launch:.1f}")
    wanted = k.electron.from_numpy(start[:CHECKED])
    k.push.using(backend="original")(wanted, ours.grid)
    return {
        "the push has the original's bits": ours.particles.to_numpy()[:CHECKED].tobytes()
        == wanted.to_numpy().tobytes(),
        f"the push is {unsorted / push:.2f} times as fast as the port (at least 1.4)": unsorted >= 1.4 * push,
        f"it takes {push / ordered:.2f} of the ordered port's time (at most 1.1)": push <= 1.1 * ordered,
        f"the deposit takes {deposit / their_deposit:.2f} of the port's (at most 1.1)": deposit <= 1.1 * their_deposit,
        f"a launch takes {launch:.1f} microseconds (under 20)": launch < 20,
    }


def vary_settings(ours: Ours) -> None:
    """Print what other values of the launch's constants would give."""
    keys = cupy.asarray(np.random.default_rng(0).integers(0, 2**50, len(ours.start)))
    print(f"A sort takes {1e9 * seconds(keys.argsort) / len(keys):.3f} ns a key.")
    print(f'With scatter="group": deposit {ours.deposit(scatter="group"):.4f}')
    with patch.object(launches, "ORDER_COST", 10**18):
        print(f"With no ordering: push {ours.push():.4f}, deposit {ours.deposit():.4f}")
    for pieces in (1, 2, 3, 4, 6, 10, 16):
        with patch.multiple(launches, PIECE_COST=1, MOST_PIECES=pieces):
            print(f"In {pieces} pieces: push {ours.push():.4f}")
    for width in (64, 256):
        with patch.object(devices.Gpu, "width", width):
            print(f"With {width} threads in a block: push {ours.push():.4f}, deposit {ours.deposit():.4f}")
    for registers in (168, 96, 255):
        ours.limit_registers(registers)
        print(f"With at most {registers} registers: push {ours.push():.4f}")


def main(folder: Path, count: int) -> int:
    k = fortlane.load(folder / "bundles/yardstick", backend="cuda")
    k.setup(count)
    ours = Ours(k, np.array(k.modules.ptl_module.ptl))
    results = race(ours, sorted(folder.glob("*.cubin")))
    for name, is_met in results.items():
        print(f"{'ok    ' if is_met else 'FAILED'} {name}")
    vary_settings(ours)
    return int(not all(results.values()))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2])))
