"""MPI, for the runs that a launcher started. Others need no mpi4py, and their communicator is None."""

import os
from typing import Any, TypeVar

Summand = TypeVar("Summand")

# Each launcher sets one of these: MPICH and its kin, Open MPI, and Slurm through either interface.
_RANK_VARIABLES = ("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK")


def world() -> Any:
    """`MPI.COMM_WORLD` under `mpiexec`, and otherwise None."""
    if not any(name in os.environ for name in _RANK_VARIABLES):
        return None
    from mpi4py import MPI

    return MPI.COMM_WORLD


def global_sum(value: Summand, comm: Any) -> Summand:
    """The sum of a number or an array over the ranks, with the same bits on each."""
    return value if comm is None else comm.allreduce(value)
