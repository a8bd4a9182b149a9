"""Write the chunks of a checkpoint's datasets, each straight from the particles and with its checksum."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from fortlane.runtime.particles.allocation import scratch
from fortlane.runtime.particles.layout import ParticleLayout, Place

CHECKSUM_BYTES = 4
FLUSH_BYTES = 1 << 21  # that are handed to the disk together


class ChunkWriter:
    """The `datasets` of an open `file`, by the paths of their members. Those that hold anything have `chunk` rows."""

    def __init__(self, layout: ParticleLayout, file: Any, datasets: dict[tuple[str, ...], Any], chunk: int) -> None:
        self._layout, self._file, self._chunk, self._flushed = layout, file.id, chunk, 0
        self._datasets = [
            (path, data.id, data.nbytes // len(data), data.ndim) for path, data in datasets.items() if data.size
        ]

    def write(self, source: Place, count: int, start: int) -> None:
        """Write `count` particles of `source` to the rows from `start`, where a chunk begins."""
        library = self._layout.library
        for done in range(0, count, self._chunk):
            live, part = min(self._chunk, count - done), source._replace(start=source.start + done)
            for path, dataset, row_bytes, rank in self._datasets:
                size = self._chunk * row_bytes
                with scratch(size + CHECKSUM_BYTES, np.dtype(np.uint8)) as data:
                    self._layout.copy_member(part, path, data[: live * row_bytes].reshape(live, row_bytes))
                    data[live * row_bytes :] = 0  # which also completes an odd last word
                    checksum = library.function("fletcher32")(library.address(data), (size + 1) // 2)
                    data[size:].view("<u4")[0] = checksum
                    dataset.write_direct_chunk((start + done, *[0] * (rank - 1)), data)
            self._start_flush()

    def _start_flush(self) -> None:
        """Have Linux start to write what is new, so that the disk works while the next chunks are made."""
        if (size := self._file.get_filesize()) - self._flushed >= FLUSH_BYTES:
            os.posix_fadvise(self._file.get_vfd_handle(), self._flushed, size - self._flushed, os.POSIX_FADV_DONTNEED)
            self._flushed = size
