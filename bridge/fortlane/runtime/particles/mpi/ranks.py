"""The ranks of an mpi4py communicator, which fail together or not at all."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from fortlane.errors import Error
from fortlane.extras import needs_extra
from fortlane.runtime.host.signals import uninterrupted
from fortlane.runtime.memory import Array

Result = TypeVar("Result")


def rank_in_world() -> int | None:
    """Return this process's rank, or None unless mpi4py is running on several ranks."""
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi and mpi.Is_initialized() and not mpi.Is_finalized() and mpi.COMM_WORLD.size > 1:
        return int(mpi.COMM_WORLD.rank)
    return None


class Ranks:
    """The ranks of `comm`, or with None this process alone. `user` names the operation in messages."""

    def __init__(self, comm: Any, user: str) -> None:
        self.comm, self.rank, self.size, self._user = comm, 0, 1, user
        self._failure: Exception | None = None
        if comm is None:
            return
        with needs_extra("mpi", f"{user} with a communicator"):
            from mpi4py import MPI
        if not isinstance(comm, MPI.Comm):
            raise TypeError(
                f"{user} takes a communicator of mpi4py, such as MPI.COMM_WORLD, not {type(comm).__name__}."
            )
        if not MPI.Is_initialized() or MPI.Is_finalized():
            raise ValueError(f"{user} cannot use a communicator before MPI_Init, or after MPI_Finalize.")
        if comm == MPI.COMM_NULL or comm.Is_inter():
            raise ValueError(f"{user} cannot use a null or freed communicator, nor one between two groups.")
        self._mpi, self.rank, self.size = MPI, comm.rank, comm.size

    @property
    def has_failed(self) -> bool:
        return self._failure is not None

    def together(self, work: Callable[[], Result]) -> Result:
        """Return `work()`. On several ranks, signal handlers run after it, so that no rank leaves early."""
        return uninterrupted(work) if self.size > 1 else work()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Keep an exception of the block for `agree`, so that this rank still meets the others."""
        try:
            yield
        except Exception as error:
            self._failure = self._failure or error

    def agree(self) -> None:
        """Raise on all ranks if any has failed: on each its own exception, or else that of the first such rank."""
        failure, self._failure = self._failure, None
        if self.size > 1:
            first = np.array(self.rank if failure else self.size, np.int64)
            self.comm.Allreduce(self._mpi.IN_PLACE, first, self._mpi.MIN)
            if first < self.size:
                told = self.comm.bcast(failure and _for_others(failure, self.rank), int(first))
                failure = failure or told
        if failure:
            raise failure

    def require_one_type(self, name: str, fingerprints: Array) -> None:
        if fingerprints.min() != fingerprints.max():
            raise TypeError(f"{self._user} needs one type of particle on all ranks, and `{name}` is not that of all.")

    def require_same(self, value: object, what: str) -> None:
        """Raise ValueError about `what` on all ranks, unless all have given the same `value`."""
        seen = self.all_of(value)
        if other := next((rank for rank, theirs in enumerate(seen) if theirs != seen[0]), None):
            found = f"rank 0 has {seen[0]}, and rank {other} has {seen[other]}"
            raise ValueError(f"{self._user} needs the same {what}, but {found}.")

    def all_of(self, value: Any) -> list[Any]:
        return [value] if self.size == 1 else list(self.comm.allgather(value))

    def transposed(self, words: Array) -> Array:
        """Send row `r` of `words` to rank `r`, and return the rows that arrive, in the order of their ranks."""
        result = words.copy()
        if self.size > 1:
            self.comm.Alltoall(words, result)
        return result

    @contextmanager
    def _element(self, rows: Array) -> Iterator[Any]:
        """Yield the MPI datatype of one particle. MPI's counts have 32 bits, so they cannot count bytes."""
        element = self._mpi.BYTE.Create_contiguous(rows.itemsize).Commit()
        try:
            yield element
        finally:
            element.Free()

    def exchange(self, sent: Array, sent_counts: Array, received: Array, received_counts: Array) -> None:
        """Send `sent` and fill `received`, each in the order of the ranks, with these counts for each rank."""
        if self.size > 1:
            with self._element(sent) as element:
                self.comm.Alltoallv(_message(sent, sent_counts, element), _message(received, received_counts, element))

    def gathered(self, rows: Array, counts: Array) -> Array:
        """Return the `rows` of all ranks on rank 0. `counts` says how many each has."""
        whole = np.empty(counts.sum() if self.rank == 0 else 0, rows.dtype)
        with self._element(rows) as element:
            target = _message(whole, counts, element) if self.rank == 0 else None
            self.comm.Gatherv([rows.view(np.uint8), len(rows), element], target)
        return whole


def _message(rows: Array, counts: Array, element: Any) -> list[Any]:
    return [rows.view(np.uint8), (counts.tolist(), (counts.cumsum() - counts).tolist()), element]


def _for_others(error: Exception, rank: int) -> Exception:
    """Return a similar exception that names the rank, and is sure to survive pickling."""
    if isinstance(error, Error):
        return type(error)(f"on rank {rank}: {error.cause}", error.at, error.remedy)
    kind = next(base for base in type(error).__mro__ if base.__module__ == "builtins")
    try:
        like: Exception = kind(f"on rank {rank}: {error}")
    except TypeError:  # its constructor wants more than a message
        return RuntimeError(f"on rank {rank}: {error!r}")
    return like
