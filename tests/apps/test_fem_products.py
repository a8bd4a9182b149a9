"""The element products, against assembled matrices, theory and published values."""

import numpy as np
import pytest

from fortlane_apps import fem
from fortlane_apps.fem import checks

MATERIALS = pytest.mark.parametrize("material", [None, fem.Material()], ids=["Laplace", "elasticity"])
PUBLIC = {
    "wheelset.vtk": ((0.008375086333, 280), (0.008381116088, 2232)),
    "cube_cylinder.mesh": ((1, 140), (1.068675475, 264)),
}
CORNER = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])


@pytest.fixture(scope="module")
def k():
    return fem.load_kernels()


@pytest.fixture(scope="module", params=["built-in", *PUBLIC])
def mesh(request):
    if request.param == "built-in":
        return fem.generate_mesh(1)
    return fem.read_mesh(request.getfixturevalue("data") / "meshes" / request.param)


@pytest.mark.parametrize("scheme", fem.SCHEMES)
@pytest.mark.parametrize("tet", [[0, 1, 2, 3], [1, 0, 2, 3]])
def test_one_element_has_the_textbook_matrix_in_either_orientation(scheme, tet):
    columns = [fem.laplace_product(CORNER, [tet], p, scheme) for p in np.eye(4)]
    np.testing.assert_allclose(6 * np.array(columns), [[3, -1, -1, -1], [-1, 1, 0, 0], [-1, 0, 1, 0], [-1, 0, 0, 1]])


@MATERIALS
def test_every_scheme_matches_the_assembled_product(k, mesh, material):
    matrix = fem.assemble(mesh, material)
    for scheme in fem.SCHEMES:
        operator = fem.Operator(k, mesh, scheme, material, backend="lanes", threads=3)
        assert checks.product_error(operator, matrix) < 1e-13, scheme
        np.testing.assert_allclose(operator.diagonal().ravel(), matrix.diagonal(), rtol=1e-12)


@MATERIALS
@pytest.mark.parametrize("backend", ["threads", "lanes", "auto"])
def test_every_op_verifies(binding, material, backend):
    k, mesh = fem.load_kernels(binding=binding), fem.generate_mesh(1)
    for scheme in fem.SCHEMES if (binding, backend) == ("cffi", "lanes") else ["ev+bal"]:
        operator = fem.Operator(k, mesh, scheme, material, backend=backend, threads=2)
        reports = operator.verify(np.random.default_rng(1).normal(size=operator.shape))
        assert all(reports), reports


def test_rigid_motions_give_no_force(k, mesh):
    assert checks.rigid_motion_error(fem.Operator(k, mesh, material=fem.Material(), threads=1)) < 1e-11


@MATERIALS
def test_a_linear_field_gives_no_force_inside(k, mesh, material):
    assert 0 < checks.patch_error(fem.Operator(k, mesh, material=material, threads=1)) < 1e-11


@MATERIALS
@pytest.mark.parametrize("name", PUBLIC)
def test_a_stretched_public_mesh_has_the_published_energy(k, data, name, material):
    mesh, (energy, iterations) = fem.read_mesh(data / "meshes" / name), PUBLIC[name][bool(material)]
    solution = fem.stretch(fem.Operator(k, mesh, material=material, threads=1))
    assert solution.energy == pytest.approx(energy, rel=1e-7)
    assert solution.iterations == pytest.approx(iterations, rel=0.03)
    assert checks.reference_of(mesh).energies[bool(material)] == energy


@pytest.mark.parametrize(("material", "modulus"), [(None, 1), (fem.Material(young=7, poisson=0), 7)])
def test_a_bar_stretches_evenly_and_a_stray_node_stays(k, material, modulus):
    bar = fem.voxel_mesh(np.ones((8, 2, 3), bool), 0.5)
    solution = fem.stretch(fem.Operator(k, fem.Mesh([*bar.points, [-9, 0, 0]], bar.tets), material=material))
    assert solution.energy == pytest.approx(modulus * 1.5 / 4, rel=1e-12)
    along = solution.u[:, 0] if material else solution.u
    np.testing.assert_allclose(along, [*bar.points[:, 0] / 4, 0], atol=1e-8)


def test_any_layout_type_and_orientation_gives_the_same_product():
    mesh, rng = fem.generate_mesh(1), np.random.default_rng(2)
    p, tets = rng.integers(-9, 9, 2 * len(mesh.points))[::2], rng.permuted(mesh.tets, axis=1).astype(np.uint64)
    found = fem.laplace_product(np.asfortranarray(mesh.points), tets[::-1], p, "bl", threads=3)
    np.testing.assert_allclose(found, fem.assemble(mesh) @ p, atol=1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tets": [[1, 2, 3, 4]]}, "has the node 4, but the nodes count from 0 to 3"),
        ({"tets": [[-1, 0, 1, 2]]}, "has the node -1"),
        ({"tets": [[0, 1, 2, 3], [0, 1, 2, 2]]}, r"has no volume \(1 of 2"),
        ({"tets": [[0.0, 1, 2, 3]]}, "must be integers"),
        ({"points": CORNER.T}, r"shape \(nodes, 3\)"),
        ({"points": CORNER * np.nan}, "not at a finite place"),
        ({"p": np.ones(5)}, r"shape \(4,\)"),
        ({"p": np.ones(4, complex)}, "must be real"),
        ({"scheme": "odd"}, "one of 'bl'"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        fem.laplace_product(**{"points": CORNER, "tets": [[0, 1, 2, 3]], "p": np.ones(4), **change})
