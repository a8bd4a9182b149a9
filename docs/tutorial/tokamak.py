"""What every step starts from: the xgc code with its tables filled, and some electrons."""

from pathlib import Path

import fortlane
from fortlane_apps import xgc

LEGACY, MIGRATED = Path(__file__).with_name("legacy.h"), Path(fortlane.get_include(), "xgc.h")
DT, SUB_CYCLES, STEPS, MARKERS = 1e-7, 10, 3, 4000


def start(manifest):
    """The kernels of a manifest, the species, and the markers as a structured array."""
    k = fortlane.load(manifest)
    equilibrium, electrons = xgc.solovev_equilibrium(), xgc.Species()
    mesh = xgc.generate_mesh(equilibrium)
    tokamak = xgc.Tokamak(k, equilibrium, mesh, planes=8)
    tokamak.set_potential(10 * mesh.nodes[:, 1:])
    return k, tokamak.fortran_species(electrons), xgc.load_maxwellian(tokamak, electrons, MARKERS)
