import numpy as np
import pytest
from scipy.constants import elementary_charge
from scipy.special import j0, j1, jn_zeros

from fortlane_apps import xgc
from fortlane_apps.xgc.circular import circular_equilibrium
from fortlane_apps.xgc.elements import Helmholtz
from fortlane_apps.xgc.solver import FieldSolver

N, TE, FIELD, A = 1e19, 2000.0, 0.3, 0.5
IONS = xgc.Species(xgc.DEUTERONS.mass, elementary_charge, (N, N), (500.0, 500.0))
ELECTRONS = xgc.Species(density=(N, N), temperature_ev=(TE, TE))
RHO_SQUARED = IONS.mass * TE / (elementary_charge * FIELD**2)


def helmholtz_error(kernels, equilibrium, mesh):
    """Of -(1/R) div(R grad u) + u = f, for u = sin 3R cos 2Z."""
    r, z = mesh.nodes.T[:, :, None]
    u = np.sin(3 * r) * np.cos(2 * z)
    f = 14 * u - 3 * np.cos(3 * r) * np.cos(2 * z) / r
    problem = Helmholtz(xgc.Tokamak(kernels, equilibrium, mesh, planes=3), 1.0, 1.0)
    return np.abs(problem.solve(f, wall=u * mesh.on_wall[:, None]) - u).max()


def test_the_known_solution_is_found_on_the_xgc_mesh(kernels, d3d, xgc_mesh):
    assert helmholtz_error(kernels, d3d, xgc_mesh) < 1e-3


def test_the_error_falls_as_the_square_of_the_spacing(kernels):
    equilibrium = circular_equilibrium(1.7, 0.6, 2.0, 1.4)
    coarse, fine = (helmholtz_error(kernels, equilibrium, xgc.generate_mesh(equilibrium, n)) for n in (12, 24))
    assert coarse / fine > 3.3


def test_the_wall_is_the_one_that_the_xgc_mesh_flags(data, xgc_mesh):
    assert np.array_equal(xgc_mesh.on_wall, np.loadtxt(data / "meshes" / "xgc_24k.node", skiprows=1)[:, 3] != 0)


@pytest.mark.parametrize("stretch", [1.0, 1.3], ids=["rings on flux surfaces", "rings across them"])
def test_waves_in_a_cylinder_are_screened_and_a_zonal_charge_is_not(kernels, stretch):
    equilibrium = circular_equilibrium(500.0, A, FIELD, 1.4)
    mesh = xgc.generate_mesh(equilibrium, rings=30)
    offset = mesh.nodes - equilibrium.axis
    # The inner nodes move sideways, and the wall stays.
    offset[:, 0] += (stretch - 1) * A * np.maximum(1 - (offset**2).sum(axis=1) / A**2, 0) / 2
    tokamak = xgc.Tokamak(kernels, equilibrium, xgc.Mesh("moved", equilibrium.axis + offset, mesh.triangles), planes=4)
    r, k0, k1 = np.hypot(*offset.T)[:, None], jn_zeros(0, 1)[0] / A, jn_zeros(1, 1)[0] / A
    solver, phi = FieldSolver(tokamak, IONS, ELECTRONS), np.arange(4) * np.pi / 2
    for shape, response in (
        (j0(k0 * r) * np.ones(4), k0**2 * RHO_SQUARED),
        (j0(k0 * r) * np.cos(phi), 1 + k0**2 * RHO_SQUARED),
        (j1(k1 * r) * np.sin(np.arctan2(offset[:, 1:], offset[:, :1])) * np.ones(4), 1 + k1**2 * RHO_SQUARED),
    ):
        assert np.abs(solver.solve(N / TE * response * shape) - shape).max() < 4e-3


def test_the_system_is_symmetric_and_positive(tokamak):
    tokamak = xgc.Tokamak(tokamak.kernels, tokamak.equilibrium, tokamak.mesh, planes=3)
    solver, volumes = FieldSolver(tokamak, xgc.DEUTERONS, xgc.ELECTRONS), tokamak.node_volumes[:, None]
    charges = np.random.default_rng(0).normal(size=(4, len(volumes), 3))
    energies = np.einsum("inp,jnp->ij", charges * volumes, [solver.solve(each) for each in charges])
    assert np.abs(energies - energies.T).max() < 1e-9 * energies.max()
    assert np.linalg.eigvalsh(energies).min() > 0


def test_the_mean_takes_out_a_flux_function_on_closed_surfaces_and_nothing_on_open_ones(kernels, d3d, xgc_mesh):
    tokamak = xgc.Tokamak(kernels, d3d, xgc_mesh, planes=2)
    psin = tokamak.field(xgc_mesh.nodes)[1]
    potential = np.cos(3 * np.sqrt(np.abs(psin)))[:, None] + [1.0, -1.0]
    left = TE * FieldSolver(tokamak, IONS, ELECTRONS).adiabatic_weight(potential)
    assert np.abs(left[psin < 1] - [1, -1]).max() < 2e-3
    assert left[psin == 1] == pytest.approx(potential[psin == 1], rel=1e-14)


def test_a_mesh_with_no_inner_nodes_is_refused(kernels, solovev):
    with pytest.raises(xgc.InputError, match="too few of the mesh's inner nodes"):
        FieldSolver(xgc.Tokamak(kernels, solovev, xgc.generate_mesh(solovev, rings=1), planes=1), IONS, ELECTRONS)
