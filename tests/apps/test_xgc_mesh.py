import numpy as np
import pytest

from apps.xgc_reference import brute_force_search, follow_field_lines, read_raw, spline_field
from fortlane_apps import xgc
from fortlane_apps.xgc.circular import circular_equilibrium


def volume_within(curve):
    """Of the torus that a closed curve sweeps, by Green's theorem."""
    (r, z), (next_r, next_z) = curve.T, np.roll(curve, -1, axis=0).T
    return abs(np.pi / 3 * np.sum((r * r + r * next_r + next_r * next_r) * (next_z - z)))


def weighted_markers(tokamak, count):
    markers = xgc.load_maxwellian(tokamak, xgc.Species(), count, edge=0.8)
    rng = np.random.default_rng(1)
    markers["ph"][:, 2] = rng.uniform(-20, 20, count)
    markers["ph"][:, 4] = rng.uniform(0.1, 1, count)
    return markers


def deposit(tokamak, markers):
    """The particles on each node, and the markers afterwards."""
    electrons = tokamak.kernels.electron.from_numpy(markers)
    tokamak.kernels.clear_deposit()
    tokamak.kernels.deposit(electrons)
    return tokamak.density() * tokamak.node_volumes[:, None], electrons.to_numpy()


def test_xgc_mesh_has_the_known_area_and_volume(kernels, d3d, xgc_mesh):
    tokamak = xgc.Tokamak(kernels, d3d, xgc_mesh, planes=8)
    assert kernels.modules.grid_module.grid.area.sum() == pytest.approx(3.03019611, abs=5e-9)
    assert 8 * tokamak.node_volumes.sum() == pytest.approx(30.7765030, abs=5e-8)


def test_generated_mesh_fills_the_built_in_plasma(kernels, solovev, generated_mesh):
    volumes = xgc.Tokamak(kernels, solovev, generated_mesh, planes=1).node_volumes
    assert volumes.min() > 0
    assert volumes.sum() == pytest.approx(volume_within(solovev.boundary), rel=1e-3)


def test_generated_mesh_fills_the_files_own_boundary(kernels, real_file):
    equilibrium, raw = xgc.read_eqdsk(real_file), read_raw(real_file)
    volumes = xgc.Tokamak(kernels, equilibrium, xgc.generate_mesh(equilibrium), planes=1).node_volumes
    assert volumes.sum() == pytest.approx(volume_within(np.column_stack([raw.rbdry, raw.zbdry])), rel=1e-2)


def test_search_agrees_with_brute_force_whatever_it_tries_first(tokamak):
    rng, nodes = np.random.default_rng(0), tokamak.mesh.nodes
    points = rng.uniform(nodes.min(axis=0) - 0.05, nodes.max(axis=0) + 0.05, (2000, 2))
    expected, expected_weights = brute_force_search(tokamak.mesh, points)
    inside = expected >= 0
    assert 0 < inside.sum() < len(points)
    for guess in (-1, expected, rng.integers(len(tokamak.mesh.triangles), size=len(points)), 10**9):
        triangles, weights = tokamak.search(points, guess)
        assert np.array_equal(triangles, expected)
        assert np.abs(weights - expected_weights)[inside].max() < 1e-10


def test_search_finds_every_node_and_the_middle_of_every_edge(tokamak):
    corners = tokamak.mesh.nodes[tokamak.mesh.triangles]
    points = np.vstack([tokamak.mesh.nodes, ((corners + np.roll(corners, 1, axis=1)) / 2).reshape(-1, 2)])
    triangles, weights = tokamak.search(points)
    assert triangles.min() >= 0
    assert np.abs(np.einsum("pc,pcx->px", weights, corners[triangles]) - points).max() < 1e-13


def test_search_tries_the_last_triangle_first(tokamak):
    around = np.flatnonzero((tokamak.mesh.triangles == 0).any(axis=1))
    assert np.array_equal(tokamak.search(tokamak.mesh.nodes[[0] * len(around)], around)[0], around)


def test_search_rejects_points_that_are_not_finite(tokamak):
    assert tokamak.search([[np.nan, 0], [2, np.inf], [-1e300, 0]], guess=0)[0].tolist() == [-1, -1, -1]


def test_deposited_charge_is_the_markers_sum(tokamak):
    markers = weighted_markers(tokamak, 50_000)
    deposited, after = deposit(tokamak, markers)
    assert (after["gid"] > 0).all()
    assert deposited.sum() == pytest.approx(markers["ph"][:, 4] @ markers["share"], rel=1e-12)


def test_deposit_lands_where_the_field_lines_meet_the_planes(tokamak):
    markers = weighted_markers(tokamak, 300)
    points, amounts = markers["ph"][:, :2], markers["ph"][:, 4] * markers["share"]
    spacing = 2 * np.pi / tokamak.planes
    behind, fraction = np.divmod(markers["ph"][:, 2] / spacing, 1)
    expected = np.zeros((len(tokamak.mesh.nodes), tokamak.planes))
    for side, share in ((0, 1 - fraction), (1, fraction)):
        hits = follow_field_lines(spline_field(tokamak.equilibrium)[1], points, (side - fraction) * spacing)
        triangles, weights = brute_force_search(tokamak.mesh, hits)
        planes = (behind.astype(int) + side) % tokamak.planes
        np.add.at(expected, (tokamak.mesh.triangles[triangles], planes[:, None]), (amounts * share)[:, None] * weights)
    # What is left is the error of the midpoint rule, as a share of a triangle.
    assert np.abs(deposit(tokamak, markers)[0] - expected).sum() < 0.01 * expected.sum()


def test_markers_off_the_mesh_are_flagged_and_then_left_alone(tokamak):
    k, markers = tokamak.kernels, weighted_markers(tokamak, 10)
    markers["ph"][:3, :2] = 2.5, 1.5
    markers["gid"][3] *= -1
    deposited, after = deposit(tokamak, markers)
    assert deposited.sum() == pytest.approx(markers["ph"][4:, 4] @ markers["share"][4:], rel=1e-12)

    electrons = k.electron.from_numpy(markers)
    k.push(electrons, tokamak.fortran_species(xgc.Species()), 1e-7, 10)
    pushed = electrons.to_numpy()
    assert after["gid"].tolist() == pushed["gid"].tolist() == [-1, -2, -3, -4, 5, 6, 7, 8, 9, 10]
    assert (pushed["ph"] == markers["ph"]).all(axis=1).tolist() == [True] * 4 + [False] * 6


def test_mirrored_leavers_come_back_with_their_energy(kernels):
    equilibrium = circular_equilibrium(1.7, 0.6, 0.7, 1.4)
    mesh, flagged = xgc.generate_mesh(equilibrium, rings=8), {}
    for mirror in (False, True):
        tokamak = xgc.Tokamak(kernels, equilibrium, mesh, planes=1, mirror=mirror)
        before = xgc.load_maxwellian(tokamak, xgc.DEUTERONS, 2000, edge=1.0)
        after = before.copy()
        kernels.push(after, tokamak.fortran_species(xgc.DEUTERONS), 5e-5, 100)
        flagged[mirror] = np.count_nonzero(deposit(tokamak, after)[1]["gid"] < 0)

    def energy(markers):
        strength = np.linalg.norm(tokamak.field(markers["ph"][:, :2])[0], axis=1)
        return xgc.DEUTERONS.mass * markers["ph"][:, 3] ** 2 / 2 + markers["mu"] * strength

    assert flagged[False] > 50 and flagged[True] == 0
    assert energy(after) / energy(before) == pytest.approx(1, abs=1e-5)


def test_mirror_is_refused_where_the_machine_is_not_symmetric(kernels, solovev, generated_mesh):
    with pytest.raises(ValueError, match="symmetric in Z"):
        xgc.Tokamak(kernels, solovev, generated_mesh, planes=1, mirror=True)


def test_loaded_markers_have_the_backgrounds_density_and_temperature(tokamak):
    species = xgc.Species(density=(2e19, 2e19), temperature_ev=(500.0, 500.0))
    markers = xgc.load_maxwellian(tokamak, species, 20_000, edge=0.81)
    volume = volume_within(tokamak.equilibrium.surfaces(np.array([0.9]))[0])
    strength = np.linalg.norm(tokamak.field(markers["ph"][:, :2])[0], axis=1)
    temperature = 500 * abs(species.charge)
    assert markers["share"].sum() == pytest.approx(2e19 * volume, rel=5e-3)
    assert np.mean(species.mass * markers["ph"][:, 3] ** 2) / temperature == pytest.approx(1, rel=0.02)
    assert np.mean(markers["mu"] * strength) / temperature == pytest.approx(1, rel=0.02)
