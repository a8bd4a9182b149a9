"""The handles of the module `mpi_f08`, which has no source here. The MPI standard gives each one integer member."""

from __future__ import annotations

from fortlane.abi.kinds import MPI_HANDLES, MPI_MODULE
from fortlane.compiler.ir import INTEGER, DerivedType, TypeAttr, Variable
from fortlane.errors import Location


def handle_types() -> dict[str, DerivedType]:
    at = Location(MPI_MODULE, 0)
    value = Variable("mpi_val", INTEGER, storage="component", at=at)
    return {
        name: DerivedType(name, MPI_MODULE, at, None, frozenset({TypeAttr.BIND}), lambda: (value,), dict)
        for name in MPI_HANDLES
    }
