"""`save` and `load`: a container in HDF5, in the format that docs/reference/checkpoints.md gives."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fortlane.errors import CheckpointError
from fortlane.extras import needs_extra
from fortlane.runtime.access import make_current
from fortlane.runtime.host.atomic_files import replacing
from fortlane.runtime.memory import Array
from fortlane.runtime.particles.layout import ParticleLayout, Place, leaf
from fortlane.runtime.particles.locks import run_locked
from fortlane.runtime.particles.mpi.chunks import ChunkWriter
from fortlane.runtime.particles.mpi.ranks import Ranks, rank_in_world
from fortlane.runtime.particles.storage import Storage

FORMAT, VERSION = "fortlane particles", 1
PIECE_BYTES = 1 << 24  # of particles that are in memory twice
CHUNK_BYTES = 1 << 20  # of the widest member, under one checksum


class Column(NamedTuple):
    """One dataset. `shape` is that of one particle's part."""

    name: str
    path: tuple[str, ...]
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


def _columns(layout: ParticleLayout) -> list[Column]:
    sample = np.zeros(1, layout.dtype)
    views = {path: layout.in_fortran_order(sample, path) for path in layout.leaves}
    return [Column("/".join(path), path, view.dtype, view.shape[1:]) for path, view in views.items()]


def _spelt(fortran_type: object, shape: tuple[int, ...]) -> str:
    return f"{fortran_type} of shape {shape}" if shape else str(fortran_type)


def _rows_at_once(layout: ParticleLayout, total: int) -> tuple[int, int]:
    """Return the particles in a chunk of a file of `total`, and in a piece, which is a whole number of chunks."""
    widest = max(leaf(np.zeros(1, layout.dtype), path).nbytes for path in layout.leaves)
    chunks = -(-total // max(CHUNK_BYTES // max(widest, 1), 1))
    chunk = -(-total // chunks) if chunks else 1  # the last one takes its whole room, so it should be nearly full
    return chunk, chunk * max(PIECE_BYTES // (chunk * layout.dtype.itemsize), 1)


def _agreed(path: str | os.PathLike[str], ranks: Ranks) -> str:
    """Return the path, once all ranks have named the same. Different files would lose particles, or double them."""
    with ranks.attempt():
        name = os.fsdecode(path)
    ranks.agree()
    ranks.require_same(os.path.abspath(name), "path on all ranks of a communicator")
    return name


def _text(value: str) -> np.bytes_:
    """Return a string of fixed length. Others lie in a heap with no checksum, where damage makes HDF5 hang."""
    return np.bytes_(value)


def _attribute(owner: Any, name: str, default: str = "") -> str:
    value = owner.attrs.get(name, default)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def save(storage: Storage, path: str | os.PathLike[str], comm: object) -> None:
    """Write `storage` to `path`. Rank 0 of `comm` writes, and the others send it their particles piece by piece."""
    ranks = Ranks(comm, "save()")

    def in_turn() -> None:
        with ranks.attempt():  # a task that has failed raises here
            make_current(storage, writes=False)
        run_locked({storage.lock: False}, partial(_save, storage, _agreed(path, ranks), ranks))

    ranks.together(in_turn)


def _save(storage: Storage, path: str, ranks: Ranks) -> None:
    layout, alone = storage.layout, rank_in_world() if ranks.comm is None else None
    counts, fingerprints = np.array(ranks.all_of((storage.count, layout.fingerprint)), np.int64).T
    ends, (_, piece) = counts.cumsum(), _rows_at_once(layout, int(counts.sum()))
    with ExitStack() as files:
        with ranks.attempt():
            ranks.require_one_type(layout.name, fingerprints)
            memory = storage.host_memory(writes=False)
            rows = np.zeros(min(storage.count, piece) if ranks.size > 1 else 0, layout.dtype)
            if ranks.rank == 0:
                writer = files.enter_context(_new_file(path, layout, counts, alone))
        ranks.agree()
        for start in range(0, ends[-1], piece):
            first, last = (np.clip(bound, start, start + piece) for bound in (ends - counts, ends))
            mine, done = last[ranks.rank] - first[ranks.rank], first[ranks.rank] - (ends[ranks.rank] - storage.count)
            source = Place(memory, int(done))
            if ranks.size > 1:
                layout.copy(source, Place(rows), int(mine))
                source = Place(ranks.gathered(rows[:mine], last - first))
            with ranks.attempt():
                if ranks.rank == 0 and not ranks.has_failed:
                    writer.write(source, int((last - first).sum()), start)
        ranks.agree()
        with ranks.attempt():
            files.close()
    ranks.agree()


@contextmanager
def _new_file(path: str, layout: ParticleLayout, counts: Array, alone: int | None) -> Iterator[ChunkWriter]:
    """Yield the writer of a new checkpoint. `alone` is this rank, if it is one of several with no communicator."""
    with needs_extra("hdf5", "save()"):
        import h5py

    def protect_other_ranks(old: Path) -> None:
        owner = alone
        with suppress(OSError), _opened(old) as file:
            owner = file.attrs.get("lone_rank", alone)
        if owner != alone:
            raise CheckpointError(
                f"{old} holds the particles of rank {owner} alone, which those of rank {alone} would replace.",
                remedy="Pass the communicator to save(), or give each rank its own path. Delete the file if it is old.",
            )

    total, datasets = int(counts.sum()), {}
    chunk = _rows_at_once(layout, total)[0]
    # From HDF5 1.10 on, the index of the chunks has checksums too. Without them, damage turns a chunk into zeros.
    with (
        _naming_the_cause(path),
        replacing(path, None if alone is None else protect_other_ranks) as new,
        h5py.File(new, "w", libver=("v110", "v110"), locking=False, rdcc_nbytes=0) as file,
    ):
        file.attrs.update(format=_text(FORMAT), format_version=VERSION, particles=_text(layout.name))
        file.attrs.update(count=total, rank_counts=counts, **({} if alone is None else {"lone_rank": alone}))
        for column in _columns(layout):
            shape = (total, *column.shape)
            checked = {"chunks": (chunk, *column.shape), "fletcher32": True} if all(shape) else {}
            datasets[column.path] = file.create_dataset(column.name, shape, column.dtype, **checked)
            datasets[column.path].attrs["fortran_type"] = _text(layout.fortran_types[column.path])
        yield ChunkWriter(layout, file, datasets, chunk)


@contextmanager
def _naming_the_cause(path: str) -> Iterator[None]:
    """Turn HDF5's report of a failed system call into an OSError. h5py raises RuntimeError for some."""
    try:
        yield
    except (OSError, RuntimeError, ValueError) as error:
        if not (number := _errno(error)):
            raise
        raise OSError(number, f"{os.strerror(number)}, so the checkpoint was not written", path) from None


def _errno(error: Exception) -> int:
    found = re.search(r", errno = (\d+), error message", str(error))
    return int(found[1]) if found else 0


def _opened(path: str | Path) -> Any:
    """Open a file to read. If this process has it open already, HDF5 insists on the same kind of locking."""
    with needs_extra("hdf5", "load()"):
        import h5py
    for locking in (False, "best-effort"):
        try:
            return h5py.File(path, "r", locking=locking)
        except OSError as error:
            if "flag values don't match" not in str(error):
                raise
    return h5py.File(path, "r", locking=True)


def load(layout: ParticleLayout, path: str | os.PathLike[str], comm: object) -> Storage:
    """Return the particles of `layout` in the file `path`. Each rank of `comm` reads its own part."""
    ranks = Ranks(comm, "load()")
    return ranks.together(lambda: _load(layout, _agreed(path, ranks), ranks))


def _load(layout: ParticleLayout, path: str, ranks: Ranks) -> Storage:
    with ranks.attempt():
        open(path, "rb").close()  # for the usual errors, where there is no such file
        try:
            with _opened(path) as file:
                storage = _read(layout, file, ranks)
        except (OSError, KeyError, RuntimeError) as error:
            if "already open for write" in str(error):
                cause = f"{path} is open for writing in another program, or was when that program was killed."
                raise CheckpointError(cause, remedy="Close it there. After a kill, run `h5clear -s` on it.") from None
            if number := _errno(error):
                raise OSError(number, os.strerror(number), path) from None
            cause = f"{path} is truncated, damaged or not a checkpoint: {error}"
            raise CheckpointError(cause, remedy="Restart from another checkpoint.") from None
    ranks.agree()
    return storage


def _read(layout: ParticleLayout, file: Any, ranks: Ranks) -> Storage:
    counts = _saved_counts(file)
    total, columns = int(counts.sum()), _columns(layout)
    _check_members(layout, columns, file, total)
    if len(counts) == ranks.size:
        first, last = int(counts[: ranks.rank].sum()), int(counts[: ranks.rank + 1].sum())
    else:
        first, last = (total * rank // ranks.size for rank in (ranks.rank, ranks.rank + 1))
    storage, (_, piece) = Storage(layout, last - first), _rows_at_once(layout, total)
    rows = np.zeros(min(storage.count, piece), layout.dtype)
    for start in range(first, last, piece):
        some = rows[: min(piece, last - start)]
        for column in columns:
            layout.in_fortran_order(some, column.path)[...] = file[column.name][start : start + len(some)]
        layout.copy(Place(rows), Place(storage.host_memory(), start - first), len(some))
    return storage


def _saved_counts(file: Any) -> Array:
    """Return how many particles each rank saved."""
    version = file.attrs.get("format_version")
    if _attribute(file, "format") != FORMAT:
        raise CheckpointError(f"{file.filename} is an HDF5 file, but not a checkpoint that save() has written.")
    if not np.array_equal(version, VERSION):
        cause = f"{file.filename} has format version {version}, and this fortlane reads version {VERSION}."
        raise CheckpointError(cause, remedy="Load it with a later fortlane.")
    counts: Array = np.atleast_1d(file.attrs["rank_counts"])
    if counts.dtype.kind != "i" or (counts < 0).any() or counts.sum() != file.attrs["count"]:
        raise CheckpointError(f"{file.filename} is damaged: its `rank_counts` do not add up to its `count`.")
    return counts


def _check_members(layout: ParticleLayout, columns: list[Column], file: Any, total: int) -> None:
    saved: dict[str, Any] = {}
    file.visititems(lambda name, item: saved.update({name: item} if hasattr(item, "dtype") else {}))
    changes = [f"`{name}` is only in the file" for name in sorted(saved.keys() - {column.name for column in columns})]
    for name, path, dtype, shape in columns:
        if (dataset := saved.get(name)) is None:
            changes.append(f"`{name}` is not in the file")
            continue
        declared = _attribute(dataset, "fortran_type", layout.fortran_types[path])
        was, now = _spelt(declared, dataset.shape[1:]), _spelt(layout.fortran_types[path], shape)
        if was != now:
            changes.append(f"`{name}` was {was}, and is now {now}")
        elif dataset.dtype.newbyteorder("=") != dtype:
            changes.append(f"`{name}` is stored as {dataset.dtype}, not as {dtype}")
        elif dataset.shape[:1] != (total,):
            cause = f"{file.filename} is damaged: `{name}` has shape {dataset.shape}, for {total} particles."
            raise CheckpointError(cause)
    if changes:
        cause = f"{file.filename} was saved with another type than that of `{layout.name}`: {'; '.join(changes)}."
        raise CheckpointError(cause, remedy="Load it with the type that saved it, or read its members with h5py.")
