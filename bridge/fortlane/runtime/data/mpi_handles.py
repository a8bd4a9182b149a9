"""A communicator or another handle of mpi4py, as Fortran that calls MPI itself takes it."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

from fortlane.abi.description import Datum
from fortlane.abi.kinds import MPI_HANDLES, MPI_MODULE
from fortlane.errors import BuildError
from fortlane.runtime.library.loaded import Library

PROBE = "PMPI_Initialized"  # which every MPI has, and no profiling tool replaces


def takes_handle(datum: Datum, value: object) -> bool:
    """Return whether `value` is a handle of mpi4py, and `datum` an integer or the type of `mpi_f08` for it."""
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or datum.rank or not hasattr(type(value), "py2f"):
        return False
    name = next((name for name, its_class in MPI_HANDLES.items() if isinstance(value, getattr(mpi, its_class))), None)
    return name is not None and (datum.base == "integer" or datum.type == f"{MPI_MODULE}::{name}")


def unwrapped(library: Library, datum: Datum, value: Any, what: str, types: Mapping[str, Callable[..., object]]) -> Any:
    """Return `value` as an integer or one of `types` if it is a handle that `datum` takes, and else as it is."""
    if not takes_handle(datum, value):
        return value
    _require_one_mpi(library, what)
    return types[datum.type](mpi_val=value.py2f()) if datum.type else value.py2f()


def _require_one_mpi(library: Library, what: str) -> None:
    """Raise BuildError unless mpi4py and the Fortran use one MPI, since another would crash on the handle."""
    try:
        fortrans = library.symbol(PROBE)
    except ImportError:  # it links no MPI, so it can only keep the number
        return
    extension = ctypes.CDLL(sys.modules["mpi4py.MPI"].__file__)
    found = getattr(extension, PROBE, None) or ctypes.CDLL(None)[PROBE]  # a wheel may leave its MPI to the loader
    if (pythons := ctypes.cast(found, ctypes.c_void_p).value or 0) != fortrans:
        raise BuildError(
            f"{what} belongs to the MPI in {_file_at(pythons)}, but the Fortran calls that in {_file_at(fortrans)}.",
            remedy="Build mpi4py with the MPI that the manifest links, and start the ranks with its mpiexec:\n"
            "    MPICC=mpicc pip install --force-reinstall --no-cache-dir --no-binary mpi4py mpi4py",
        )


def _file_at(address: int) -> str:
    info = (ctypes.c_char_p * 4)()  # a `Dl_info`, which starts with the file's name
    ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), info)
    return os.fsdecode(info[0] or b"?")
