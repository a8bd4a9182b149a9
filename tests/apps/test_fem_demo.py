"""`fortlane demo fem`, and the files that it reads."""

import os

import meshio
import numpy as np
import pytest

from fortlane.cli.main import main
from fortlane_apps import fem
from fortlane_apps.common import InputError

CUBE = np.argwhere(np.ones((2, 2, 2))).astype(float)


def demo(tmp_path, capsys, *words):
    status = main(["demo", "fem", "--picture", str(tmp_path / "fem.png"), *map(str, words)])
    return status, "".join(capsys.readouterr())


def assert_passes(tmp_path, capsys, *words):
    status, text = demo(tmp_path, capsys, *words)
    assert status == 0 and "Elasticity: patch test" in text and all(each in text for each in fem.SCHEMES), text
    assert (tmp_path / "fem.png").read_bytes().startswith(b"\x89PNG")
    return text


@pytest.mark.parametrize("cores", [2, 4])
def test_a_mesh_as_users_save_it_and_a_law_only_with_enough_cores(tmp_path, capsys, monkeypatch, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
    mesh, path = fem.voxel_mesh(np.ones((9, 2, 2), bool), 0.1), tmp_path / "my bar.VTK"
    meshio.write(path, meshio.Mesh(mesh.points, [("triangle", mesh.surface[0]), ("tetra", mesh.tets)]), binary=False)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    np.testing.assert_equal(fem.read_mesh(path).tets, mesh.tets)
    text = assert_passes(tmp_path, capsys, "--mesh", path)
    assert ("sigma" in text, "No law is fitted" in text) == (cores == 4, cores == 2)


@pytest.mark.slow
def test_the_built_in_mesh(tmp_path, capsys):
    assert_passes(tmp_path, capsys)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["wheelset.vtk", "cube_cylinder.mesh"])
def test_a_public_mesh(tmp_path, capsys, data, name):
    assert_passes(tmp_path, capsys, "--mesh", data / "meshes" / name, "--scheme", "bl")


@pytest.mark.parametrize(
    ("scale", "cells", "message"),
    [
        (1, [("triangle", [[0, 1, 2]])], "has no tetrahedra"),
        (1, [("tetra", [[0, 1, 2, 4]]), ("hexahedron", [list(range(8))])], "type hexahedron"),
        (1, [("tetra", [[0, 1, 2, 3]])], "has no volume"),
        (1e-7, [("tetra", [[0, 1, 2, 4]])], "Scale it up"),
    ],
)
def test_an_unusable_mesh_is_named(tmp_path, capsys, scale, cells, message):
    meshio.write(tmp_path / "a.vtu", meshio.Mesh(scale * CUBE, cells))
    status, text = demo(tmp_path, capsys, "--mesh", tmp_path / "a.vtu")
    assert status == 2 and "a.vtu" in text and message in text


@pytest.mark.parametrize("name", ["absent.vtk", "junk.vtk", "junk.mesh", "junk.msh", "junk.what"])
def test_an_unreadable_file_is_named(tmp_path, name):
    if name.startswith("junk"):
        (tmp_path / name).write_text("not a mesh\n")
    with pytest.raises(InputError, match=f"{name}: cannot be read"):
        fem.read_mesh(tmp_path / name)


@pytest.mark.parametrize("suffix", [".vtk", ".mesh", ".vtu"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, suffix):
    mesh, path = fem.generate_mesh(1), tmp_path / f"cut{suffix}"
    meshio.write(path, meshio.Mesh(mesh.points, [("tetra", mesh.tets)]))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    with pytest.raises(InputError, match="cut"):
        fem.read_mesh(path)
