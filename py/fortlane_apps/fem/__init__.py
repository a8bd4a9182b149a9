"""Finite elements on tetrahedra, with no global matrix: products element by element, on layers."""

from fortlane_apps.fem.assembly import assemble
from fortlane_apps.fem.generation import generate_mesh, voxel_mesh
from fortlane_apps.fem.mesh import Mesh
from fortlane_apps.fem.mesh_files import read_mesh
from fortlane_apps.fem.operators import Material, Operator, laplace_product, load_kernels
from fortlane_apps.fem.scalability import Scalability, fit_scalability
from fortlane_apps.fem.schemes import LAYER_SCHEMES, SCHEMES, Schedule, schedule
from fortlane_apps.fem.stretch import Solution, stretch

__all__ = [
    "LAYER_SCHEMES",
    "SCHEMES",
    "Material",
    "Mesh",
    "Operator",
    "Scalability",
    "Schedule",
    "Solution",
    "assemble",
    "fit_scalability",
    "generate_mesh",
    "laplace_product",
    "load_kernels",
    "read_mesh",
    "schedule",
    "stretch",
    "voxel_mesh",
]
