"""`p.shift`: each particle goes to its rank. Only those that leave are packed and sent."""

from __future__ import annotations

from contextlib import ExitStack

import numpy as np

from fortlane.runtime.access import make_current
from fortlane.runtime.memory import Array
from fortlane.runtime.particles.allocation import scratch
from fortlane.runtime.particles.edits import Edit
from fortlane.runtime.particles.layout import Place
from fortlane.runtime.particles.locks import run_locked
from fortlane.runtime.particles.mpi.ranks import Ranks
from fortlane.runtime.particles.sorting import first_outside, one_each, stable_order
from fortlane.runtime.particles.storage import Storage

MAX_MOVED = (1 << 31) - 1  # particles that leave or reach one rank, since the counts of MPI 3 have 32 bits


def shift(storage: Storage, destinations: object, comm: object) -> None:
    ranks = Ranks(comm, "shift()")

    def in_turn() -> None:
        with ranks.attempt():  # a task that has failed raises here
            make_current(destinations)
            make_current(storage, writes=True)
        run_locked({storage.lock: True}, lambda: _shift(storage, destinations, ranks))

    ranks.together(in_turn)


def _shift(storage: Storage, destinations: object, ranks: Ranks) -> None:
    """Do all that can fail before the ranks agree, and change nothing until then."""
    layout = storage.layout
    told = np.zeros((ranks.size, 2), np.int64)
    told[:, 1] = layout.fingerprint
    with ranks.attempt():
        given = one_each(destinations, storage.count, "iu", "the ranks of shift()")
        gone = given != ranks.rank
        leavers = np.flatnonzero(gone)
        targets = given.take(leavers)
        if (wrong := first_outside(targets, ranks.size)) is not None:
            raise ValueError(
                f"particle {leavers[wrong]} is to go to rank {targets[wrong]}, "
                f"but the ranks are 0 to {ranks.size - 1}. No particle has moved."
            )
        targets = targets.astype(np.int64, copy=False)
        if len(targets) and (targets == targets[0]).all():  # as in a ring, and much faster than to count
            told[targets[0], 0] = len(targets)
        else:
            told[:, 0] = np.bincount(targets, minlength=ranks.size)
    heard = ranks.transposed(told)
    with ExitStack() as held:
        with ranks.attempt():
            ranks.require_one_type(layout.name, heard[:, 1])
            if not ranks.has_failed:
                arriving = int(heard[:, 0].sum())
                if max(arriving, len(leavers)) > MAX_MOVED:
                    raise ValueError(f"at most {MAX_MOVED} particles may leave or reach a rank in one shift().")
                edit, sent = (
                    Edit.without(storage, gone, arriving),
                    held.enter_context(scratch(len(leavers), layout.dtype)),
                )
                _pack(storage, leavers, targets if np.count_nonzero(told[:, 0]) > 1 else None, sent)
                received = held.enter_context(scratch(arriving, layout.dtype))
        ranks.agree()
        ranks.exchange(sent, told[:, 0], received, heard[:, 0])
        edit.make(Place(received))


def _pack(storage: Storage, leavers: Array, targets: Array | None, rows: Array) -> None:
    """Copy the leavers to `rows`, sorted by their `targets`, if given. The container is read once, in order."""
    copy, source = storage.layout.copy, Place(storage.host_memory(), picks=leavers)
    if targets is None:
        copy(source, Place(rows), len(rows))
        return
    order = stable_order(storage.layout.library, targets)
    with scratch(len(rows), rows.dtype) as unsorted:
        copy(source, Place(unsorted), len(rows))
        copy(Place(unsorted, picks=order), Place(rows), len(rows))
