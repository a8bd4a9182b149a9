"""A gyrokinetic electron push on a triangle mesh, in the style of XGC."""

from fortlane_apps.xgc.eqdsk import read_eqdsk
from fortlane_apps.xgc.equilibrium import Equilibrium
from fortlane_apps.xgc.errors import InputError
from fortlane_apps.xgc.markers import load_maxwellian
from fortlane_apps.xgc.mesh import Mesh, generate_mesh
from fortlane_apps.xgc.orbit import trace_orbit
from fortlane_apps.xgc.solovev import solovev_equilibrium
from fortlane_apps.xgc.species import Species
from fortlane_apps.xgc.tokamak import Tokamak, load_kernels
from fortlane_apps.xgc.triangle_files import read_mesh

__all__ = [
    "Equilibrium",
    "InputError",
    "Mesh",
    "Species",
    "Tokamak",
    "generate_mesh",
    "load_kernels",
    "load_maxwellian",
    "read_eqdsk",
    "read_mesh",
    "solovev_equilibrium",
    "trace_orbit",
]
