"""Delta-f gyrokinetics with B-splines in a periodic cylinder, in the style of EUTERPE."""

from fortlane_apps.euterpe.cylinder import Cylinder, Plasma
from fortlane_apps.euterpe.itg import Wave, fit_frequency, itg_frequency
from fortlane_apps.euterpe.ranks import Ranks
from fortlane_apps.euterpe.simulation import Execution, Simulation, Snapshot
from fortlane_apps.euterpe.solver import Solver
from fortlane_apps.euterpe.theory import itg_root

__all__ = [
    "Cylinder",
    "Execution",
    "Plasma",
    "Ranks",
    "Simulation",
    "Snapshot",
    "Solver",
    "Wave",
    "fit_frequency",
    "itg_frequency",
    "itg_root",
]
