"""The demo's command line."""

import argparse
from dataclasses import fields
from pathlib import Path

from fortlane_apps.common.console import count, demo_parser
from fortlane_apps.xgc import zonal
from fortlane_apps.xgc.migration import STAGES, Migration

IONS_PER_ELECTRON = 10  # an ion's step costs a thirtieth of an electron's
KERNELS = tuple(field.name for field in fields(Migration))


def parser(description: str | None) -> argparse.ArgumentParser:
    whole = demo_parser("xgc", description)
    add = whole.add_argument_group("the wave").add_argument
    add("--eqdsk", type=Path, metavar="FILE", help="a G-EQDSK equilibrium (default: a built-in analytic one)")
    add("--mesh", type=Path, metavar="FILE.node", help="a mesh in Triangle's format (default: a generated one)")
    add("--planes", type=count, default=32, metavar="N", help="poloidal planes (default: %(default)s)")
    add("--markers", type=count, default=15_000, metavar="N", help="electron markers (default: %(default)s)")
    add("--ions", type=count, metavar="N", help=f"ion markers (default: {IONS_PER_ELECTRON} for each electron)")
    add("--steps", type=count, default=3, metavar="N", help="ion steps to take (default: %(default)s)")
    add("--mode", type=int, metavar="N", help="its toroidal mode number (default: 1, or 0 on one or two planes)")
    add("--no-filter", action="store_true", help="keep all toroidal modes in the field, which needs many more markers")
    add("--checkpoint", type=Path, metavar="FOLDER", help="save the last stage there after each step")
    add("--restart", type=Path, metavar="FOLDER", help="go on from a checkpoint")

    about = "By default, four stages go from all legacy to all migrated. With any of these, there is that one mix."
    add = whole.add_argument_group("migration", about).add_argument
    for kernel in KERNELS:
        add(f"--{kernel}", choices=("legacy", "migrated"), help="(in a mix: migrated, unless it is named)")

    add = whole.add_argument_group("the zonal flow").add_argument
    add("--zonal-markers", type=count, default=zonal.MARKERS, metavar="N", help="ion markers (default: %(default)s)")
    add("--no-zonal", action="store_true", help="leave it out")
    return whole


def stages(options: argparse.Namespace) -> dict[str, Migration]:
    chosen = {kernel: getattr(options, kernel) for kernel in KERNELS}
    if not any(chosen.values()):
        return STAGES
    name = ", ".join(f"{kernel} {choice or 'migrated'}" for kernel, choice in chosen.items())
    return {name: Migration(**{kernel: choice != "legacy" for kernel, choice in chosen.items()})}
