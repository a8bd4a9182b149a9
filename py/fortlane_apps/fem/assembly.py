"""The same matrices, assembled by SciPy from their formulas. The element products are checked against them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fortlane_apps.fem.mesh import Array, Mesh
from fortlane_apps.fem.operators import Material

BATCH = 20_000  # elements


def element_matrices(mesh: Mesh, material: Material | None = None) -> Iterator[tuple[Array, Array]]:
    """In batches: the unknowns of each element, and its matrix."""
    for start in range(0, len(mesh.tets), BATCH):
        tets = mesh.tets[start : start + BATCH]
        edges = mesh.points[tets[:, 1:]] - mesh.points[tets[:, :1]]
        g = np.linalg.inv(edges).transpose(0, 2, 1)
        g = np.concatenate([-g.sum(axis=1, keepdims=True), g], axis=1)
        vg = np.abs(np.linalg.det(edges))[:, None, None] / 6 * g
        laplace = vg @ g.transpose(0, 2, 1)
        if material is None:
            yield tets, laplace
            continue
        (lam, mu), outer = material.lame, np.einsum("eia,ejb->eiajb", vg, g)
        blocks = lam * outer + mu * (outer.swapaxes(2, 4) + np.einsum("eij,ab->eiajb", laplace, np.eye(3)))
        yield (3 * tets[:, :, None] + np.arange(3, dtype=np.int32)).reshape(-1, 12), blocks.reshape(-1, 12, 12)


def assemble(mesh: Mesh, material: Material | None = None) -> Any:
    """K as a CSR array. With a material, the unknowns are those of `p.ravel()`."""
    size = len(mesh.points) * (3 if material else 1)
    total = csr_array((size, size))
    for unknowns, matrices in element_matrices(mesh, material):
        rows, columns = np.broadcast_arrays(unknowns[:, :, None], unknowns[:, None, :])
        total += csr_array((matrices.ravel(), (rows.ravel(), columns.ravel())), shape=total.shape)
    return total
