"""The one table from an intrinsic Fortran type to its NumPy dtype and its C type."""

from __future__ import annotations

from typing import Any

import numpy as np

OUTPUT_LENGTH = 1024  # of a string that comes back, where Fortran leaves its length to the caller
_EXTENDED = {63: 10, 112: 16}.get(np.finfo(np.longdouble).nmant, 0)  # the kind of `long double`
_C_REALS = {4: "float", 8: "double", 16: "_Float128", _EXTENDED: "long double"}

# As Fortran stores them. A logical is an integer that holds 0 or 1, and a string's dtype gains its length.
STORAGE: dict[tuple[str, int], np.dtype[Any]] = {
    **{(base, kind): np.dtype(f"i{kind}") for base in ("integer", "logical") for kind in (1, 2, 4, 8)},
    **{("real", kind): np.dtype(f"f{kind}") for kind in (4, 8)},
    **{("complex", kind): np.dtype(f"c{2 * kind}") for kind in (4, 8)},
    ("real", 16): np.dtype("V16"),
    ("complex", 16): np.dtype("V32"),
    ("real", _EXTENDED): np.dtype(np.longdouble),
    ("complex", _EXTENDED): np.dtype(np.clongdouble),
    ("character", 1): np.dtype("S"),
}
C_TYPES = {
    **{(base, kind): f"int{8 * kind}_t" for base in ("integer", "logical") for kind in (1, 2, 4, 8)},
    **{("real", kind): name for kind, name in _C_REALS.items()},
    **{("complex", kind): f"{name} _Complex" for kind, name in _C_REALS.items()},
    ("character", 1): "char",
}
PYTHON_TYPES = {"integer": "int", "real": "float", "complex": "complex", "logical": "bool", "character": "str"}

# The types that stand for a handle, with mpi4py's class for each.
MPI_MODULE = "mpi_f08"
MPI_HANDLES = {f"mpi_{n.lower()}": n for n in ("Comm", "Datatype", "File", "Group", "Info", "Op", "Request", "Win")}
