"""Each xgc kernel on each back end, beside the same source under gfortran's best flags."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import fortlane
from fortlane_apps import xgc
from fortlane_apps.xgc.wave import helical_wave
from harness import ROOT, Entrant, Options, Peer, gfortran, options, print_table, race

PLANES, DT, SUB_CYCLES, SECTORS = 32, 6e-7, 60, 4
CORES = len(os.sched_getaffinity(0))
# The label, the maths, the back end and the threads.
COLUMNS = [
    ("`original`", "exact", "original", 1),
    ("`threads`", "exact", "threads", 1),
    ("`lanes`", "exact", "lanes", 1),
    ("`auto`", "exact", "auto", 1),
    ('`auto`, `math="fast"`', "fast", "auto", 1),
    *([(f"`auto`, {CORES} threads", "exact", "auto", CORES)] if CORES > 1 else []),
]


@dataclass(frozen=True)
class Case:
    """`routine` is the legacy loop around the kernel of `op`. Both take `arguments`, after the species if any."""

    name: str
    op: str
    routine: str
    markers: Any
    arguments: tuple[Any, ...] = ()
    species: xgc.Species | None = None
    cycles: int = 1


class PeerSetUp:
    """Stands in for the kernels, so that a Tokamak fills a peer's tables."""

    MODULES = (
        ("setup_equilibrium", "eq_module"),
        ("setup_grid", "grid_module"),
        ("set_potential", "efield_module"),
        ("clear_deposit", "deposit_module"),
    )

    def __init__(self, peer: Peer) -> None:
        def call(name: str, *arguments: Any) -> None:
            peer.call(name, *(np.asfortranarray(each) if np.ndim(each) else each for each in arguments))

        for name, module in self.MODULES:
            setattr(self, name, partial(call, f"{module}::{name}"))


def cases(tokamak: xgc.Tokamak, wave: Any, count: int) -> list[Case]:
    """The ions have taken a step, so that their last triangles are as good a guess as in a run."""
    electrons, ions = (
        xgc.load_maxwellian(tokamak, species, n)
        for species, n in ((xgc.ELECTRONS, count // 40), (xgc.DEUTERONS, count))
    )
    tokamak.kernels.push(ions, tokamak.fortran_species(xgc.DEUTERONS), DT, 1)
    push, adiabatic = "push_module::push_all", np.asfortranarray(wave / 100)
    return [
        Case("Electron push, per sub-cycle", "push", push, electrons, (DT, SUB_CYCLES), xgc.ELECTRONS, SUB_CYCLES),
        Case("Ion push", "push", push, ions, (DT, 1), xgc.DEUTERONS),
        Case("Deposition of w", "deposit", "deposit_module::deposit_all", ions),
        Case("Deposition of h", "deposit_h", "deposit_module::deposit_h_all", ions, (adiabatic,)),
        Case("Shift: finding the owner", "find_sector", "shift_module::find_sector_all", ions, (SECTORS,)),
    ]


def measure(case: Case, tokamaks: dict[str, xgc.Tokamak], peers: list[Peer], opts: Options) -> dict[str, float]:
    """Seconds by label, after which every entrant's markers are checked against the original's."""
    entrants, results = [], []
    for label, math, backend, threads in COLUMNS:
        k = tokamaks[math].kernels
        species = [tokamaks[math].fortran_species(case.species)] if case.species else []
        # The original gets the layout that it was written for.
        markers = case.markers.copy() if backend == "original" else k.electron.from_numpy(case.markers)
        if backend == "original":
            run = partial(getattr(k, f"legacy_{case.op}"), len(markers), markers, *species, *case.arguments)
        else:
            op = getattr(k, case.op).using(backend=backend, threads=threads)
            run = partial(op, markers, *species, *case.arguments)
        entrants.append(Entrant(label, run, partial(restore, markers, case.markers)))
        results.append((label, markers, math == "exact"))
    for peer in peers:
        markers = case.markers.copy()
        species = [record(tokamaks["exact"], case.species)] if case.species else []
        run = peer.bind(case.routine, len(markers), markers, *species, *case.arguments)
        entrants.append(Entrant("gfortran", run, partial(restore, markers, case.markers)))
        results.append((peer.flags, markers, False))
    seconds = race(entrants, 1 if opts.quick else 5, cpu=opts.cpu)
    wanted = results[0][1]
    for label, markers, exact in results:
        found = np.array(markers)
        if not (found.tobytes() == wanted.tobytes() if exact else np.allclose(found["ph"], wanted["ph"], rtol=1e-6)):
            raise SystemExit(f"{case.name}: {label} does not give the original's markers.")
    return seconds


def restore(markers: Any, start: Any) -> None:
    if isinstance(markers, np.ndarray):
        markers[...] = start
    else:
        markers.fill(start)


def record(tokamak: xgc.Tokamak, species: xgc.Species) -> Any:
    one = tokamak.kernels.types.species_type.array(1)
    one[0] = tokamak.fortran_species(species)
    return np.array(one)


def main() -> None:
    opts = options(__doc__)
    sources = sorted((ROOT / "fortran" / "xgc").glob("*.f90"))
    peers = gfortran(sources)
    kernels: dict[str, fortlane.Kernels] = {math: xgc.load_kernels(math=math) for math in ("exact", "fast")}
    if opts.build:
        return
    equilibrium = xgc.solovev_equilibrium()
    mesh = xgc.generate_mesh(equilibrium)
    tokamaks = {math: xgc.Tokamak(k, equilibrium, mesh, PLANES) for math, k in kernels.items()}
    wave = helical_wave(tokamaks["exact"], mesh.nodes, np.arange(PLANES) * 2 * np.pi / PLANES, 1)
    set_ups: list[Any] = [PeerSetUp(peer) for peer in peers]
    for tokamak in (*tokamaks.values(), *(xgc.Tokamak(each, equilibrium, mesh, PLANES) for each in set_ups)):
        tokamak.set_potential(10 * wave)

    count = 8000 if opts.quick else 100_000

    def rows() -> Iterator[list[object]]:
        for case in cases(tokamaks["exact"], wave, count):
            seconds = measure(case, tokamaks, peers, opts)
            best = seconds.pop("gfortran")
            yield [
                case.name,
                1e9 * best / (len(case.markers) * case.cycles),
                *(best / each for each in seconds.values()),
            ]

    print(
        f"{count:,} ions and {count // 40:,} electrons, unsorted, on {PLANES} planes of {len(mesh.triangles):,} "
        "triangles. The other columns are speeds over that of gfortran's best flags, on one core if not stated.\n"
    )
    print_table(["Kernel", "gfortran (ns per marker)", *(column[0] for column in COLUMNS)], rows())


if __name__ == "__main__":
    main()
