"""The yardstick's push and deposit on a GPU, beside its hand-written CUDA port. gpu.py runs this."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import numpy as np

# `State` of the port.
STATE = np.dtype([("ints", "i4", 12), ("reals", "f8", 13), ("arrays", "u8", 10)])
CHECKED, PIECE, WIDTH, LAUNCHES = 20_000, 20, 128, 2000


def seconds(work: Callable[[], object], reset: Callable[[], object] = lambda: None) -> float:
    """The best of four, by the wall clock, from an idle device to an idle device."""
    best = float("inf")
    for _ in range(4):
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


def race(k: Any, cubins: list[Path], count: int) -> dict[str, bool]:
    k.setup(count)
    start, grid = np.array(k.modules.ptl_module.ptl), k.modules.grid_class.grid
    p, few, wanted = (k.electron.from_numpy(each) for each in (start, start[:64], start[:CHECKED]))
    k.push.using(backend="original")(wanted, grid)
    ports = [Port(k, start, cubin) for cubin in cubins]
    unsorted = min(seconds(port.push, port.reset) for port in ports)
    ordered = min(seconds(port.push_in_order, port.reset) for port in ports)
    their_deposit = min(seconds(port.deposit) for port in ports)

    def reset() -> None:
        """The deposit takes the particles to the device, outside the time."""
        p.fill(start)
        k.deposit(p, grid)

    with k.resident():
        reset()
        deposit = seconds(lambda: k.deposit(p, grid))
        push = seconds(lambda: k.push(p, grid), reset)
        launch = seconds(lambda: [k.deposit(few, grid) for _ in range(LAUNCHES)]) / LAUNCHES
    each = 1e9 / (count * ports[0].cycles)
    print(
        f"{k._dispatcher.gpu.session.device.name}, {count:,} unsorted particles. Pushes in ns a particle and sub-cycle:"
    )
    print(f"  CUDA port {unsorted * each:.3f}; with ordering {ordered * each:.3f}; fortlane, exact {push * each:.3f}")
    print(
        f"Deposits in ns a particle: CUDA port {1e9 * their_deposit / count:.3f}; fortlane {1e9 * deposit / count:.3f}"
    )
    return {
        "the push has the original's bits": p.to_numpy()[:CHECKED].tobytes() == wanted.to_numpy().tobytes(),
        f"the push is {unsorted / push:.2f} times as fast as the port (at least 1.4)": unsorted >= 1.4 * push,
        f"it takes {push / ordered:.2f} of the ordered port's time (at most 1.1)": push <= 1.1 * ordered,
        f"the deposit takes {deposit / their_deposit:.2f} of the port's (at most 1.1)": deposit <= 1.1 * their_deposit,
        f"a launch takes {1e6 * launch:.1f} microseconds (under 20)": launch < 20e-6,
    }
