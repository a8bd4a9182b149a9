"""Meshes in any format that meshio reads."""

import io
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np

from fortlane_apps.common import InputError
from fortlane_apps.fem.mesh import Mesh

FORMATS = "Give a whole mesh of tetrahedra that meshio reads, such as a .vtk, .vtu, .msh or .mesh file."


def read_mesh(path: Path | str) -> Mesh:
    """Its linear tetrahedra. Surfaces, lines and points are left out, and any other solid is an `InputError`."""
    import meshio

    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            found = meshio.read(path)
    except (Exception, SystemExit) as error:  # its readers raise anything, and it exits if none takes the file
        detail = "it is not in the format that its name says" if isinstance(error, SystemExit) else str(error)
        raise InputError(path, None, f"cannot be read: {detail.rstrip('.') or 'it is damaged'}.", FORMATS) from None
    solids = [block for block in found.cells if block.dim == 3]
    if others := sorted({block.type for block in solids} - {"tetra"}):
        cause = f"has cells of the type {', '.join(others)}."
        raise InputError(path, None, cause, "Mesh the whole body with four-node tetrahedra.")
    if not solids:
        raise InputError(path, None, "has no tetrahedra.", FORMATS)
    try:
        return Mesh(found.points, np.concatenate([block.data for block in solids]))
    except ValueError as error:
        raise InputError(path, None, str(error), "Mend the mesh; nodes and elements count from 0 here.") from None
