"""A delta-f gyrokinetic code on a triangle mesh, in the style of XGC."""

from fortlane_apps.common import InputError
from fortlane_apps.xgc.checkpoint import load_checkpoint, save_checkpoint
from fortlane_apps.xgc.eqdsk import read_eqdsk
from fortlane_apps.xgc.equilibrium import Equilibrium
from fortlane_apps.xgc.markers import load_maxwellian
from fortlane_apps.xgc.mesh import Mesh, generate_mesh
from fortlane_apps.xgc.migration import Migration
from fortlane_apps.xgc.orbit import trace_orbit
from fortlane_apps.xgc.simulation import Model, Simulation, State
from fortlane_apps.xgc.solovev import solovev_equilibrium
from fortlane_apps.xgc.species import DEUTERONS, ELECTRONS, Species
from fortlane_apps.xgc.tokamak import Tokamak, load_kernels
from fortlane_apps.xgc.triangle_files import read_mesh
from fortlane_apps.xgc.wave import wave_state
from fortlane_apps.xgc.zonal import zonal_flow

__all__ = [
    "DEUTERONS",
    "ELECTRONS",
    "Equilibrium",
    "InputError",
    "Mesh",
    "Migration",
    "Model",
    "Simulation",
    "Species",
    "State",
    "Tokamak",
    "generate_mesh",
    "load_checkpoint",
    "load_kernels",
    "load_maxwellian",
    "read_eqdsk",
    "read_mesh",
    "save_checkpoint",
    "solovev_equilibrium",
    "trace_orbit",
    "wave_state",
    "zonal_flow",
]
