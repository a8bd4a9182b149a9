"""Built libraries, kept by what they were made from.

The cache may be on a file server. Reading needs no lock, since every file appears whole. Only `fortlane cache` removes
a library, since a process on another machine dies if the file of one that it has loaded goes away.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from fortlane.build.inputs import Inputs
from fortlane.build.toolchain import Toolchain
from fortlane.digests import digest, file_digest, read_sealed, sealed_json
from fortlane.runtime.library.options import choose, count

DEFAULT_LANES, MAX_LANES = 64, 1024
# They change what the compiler, the linker or meson finds.
SEARCH_PATHS = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "PKG_CONFIG_PATH"]
SEARCH_PATHS += ["MPIFC", "MPICC", "MPICXX"]
MARK_SECONDS = 60  # between two records of a library's use, so that a thousand ranks do not all write


@dataclass(frozen=True)
class Variant:
    """The arguments of `load` that change the generated code, and the processor level of a bundle."""

    math: str = "exact"
    vec_len: int | None = None
    debug: bool = False
    march: str = "native"
    passes: str = field(default_factory=lambda: os.environ.get("FORTLANE_PASSES", ""))  # for developers

    def __post_init__(self) -> None:
        choose("math", self.math, ("exact", "fast"))
        if self.vec_len is not None:
            count("vec_len", self.vec_len, MAX_LANES)

    @property
    def lanes(self) -> int:
        return int(self.vec_len or DEFAULT_LANES)


@dataclass(frozen=True)
class Built:
    extension: Path
    description: str  # as JSON
    flags: Mapping[str, Sequence[str]]  # of the groups of files that may use this processor's own instructions
    inputs: Inputs


def cache_folder() -> Path:
    if chosen := os.environ.get("FORTLANE_CACHE"):
        return Path(os.path.abspath(os.path.expanduser(chosen)))
    import platformdirs

    return platformdirs.user_cache_path("fortlane")


class CacheEntry:
    """The folder of one manifest in one variant, for one toolchain and processor. It names the latest build."""

    def __init__(self, manifest: Path, variant: Variant, toolchain: Toolchain) -> None:
        self.manifest = manifest
        searched = [_resolved(os.environ.get(name, "")) for name in SEARCH_PATHS]
        numpy = np.__version__, os.path.realpath(np.__file__)
        self.folder = cache_folder() / digest(str(manifest), variant, toolchain.identity, numpy, searched)

    def find(self, binding: str) -> Built | None:
        """Return the library for `binding`, or None unless it is there, whole and up to date."""
        if not (record := read_sealed(self.folder / f"{binding}.json")):
            return None
        extension, inputs = self.folder / record["extension"], Inputs(**record["inputs"])
        if file_digest(extension) != extension.stem.partition("-")[2] or not inputs.hold(self.manifest.parent):
            return None
        _mark_used(extension)
        return Built(extension, record["description"], record["flags"], inputs)

    def store(self, binding: str, built: Built) -> Built:
        """Keep `built` as the library for `binding`, and return the kept copy."""
        extension = self.folder / f"{binding}-{file_digest(built.extension)}.so"
        publish(extension, built.extension)
        _mark_used(extension)
        record = {**asdict(built), "extension": extension.name}
        publish(self.folder / f"{binding}.json", sealed_json(record))
        return replace(built, extension=extension)


def _resolved(search_path: str) -> list[str]:
    return [os.path.realpath(part) if os.sep in part else part for part in search_path.split(os.pathsep)]


def _mark_used(extension: Path) -> None:
    """Record the time for `fortlane cache --prune`, in a file of its own: NFS reads a touched library again."""
    mark = extension.with_suffix(".used")
    with suppress(OSError):  # the cache may be read-only
        if not mark.exists() or time.time() - mark.stat().st_mtime > MARK_SECONDS:
            mark.touch()


def publish(path: Path, content: Path | str) -> None:
    """Put a copy of a file, or some text, at `path` in one step. An equal file stays, since it may be in use."""
    if isinstance(content, Path) and path.is_file() and file_digest(path) == file_digest(content):
        return
    with tempfile.TemporaryDirectory(prefix=".new-", dir=path.parent) as scratch:
        new = Path(scratch, path.name)
        if isinstance(content, Path):
            shutil.copy(content, new)
        else:
            new.write_text(content, "utf-8")
        new.replace(path)
