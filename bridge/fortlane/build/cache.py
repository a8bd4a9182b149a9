"""Built libraries, kept by what they were made from. Reading needs no lock, since every file appears whole."""

from __future__ import annotations

import os
import shutil
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from fortlane.build.inputs import Inputs
from fortlane.build.toolchain import Toolchain
from fortlane.digests import digest, file_digest, read_sealed, sealed_json
from fortlane.runtime.library.options import choose, count

DEFAULT_LANES, MAX_LANES = 64, 1024
# They change what the compiler, the linker or meson finds.
SEARCH_PATHS = ("CPATH", "LIBRARY_PATH", "PKG_CONFIG_PATH", "MPIFC")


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


def cache_folder() -> Path:
    if chosen := os.environ.get("FORTLANE_CACHE"):
        return Path(os.path.abspath(os.path.expanduser(chosen)))
    import platformdirs

    return platformdirs.user_cache_path("fortlane")


class CacheEntry:
    """The folder of one manifest in one variant, for one toolchain and processor. It holds the latest build."""

    def __init__(self, manifest: Path, variant: Variant, toolchain: Toolchain) -> None:
        self.manifest = manifest
        searched = [os.environ.get(name) for name in SEARCH_PATHS]
        self.folder = cache_folder() / digest(
            str(manifest), variant, toolchain.identity, np.__version__, np.__file__, searched
        )

    def find(self, binding: str) -> Built | None:
        """Return the library for `binding`, or None unless it is there, whole and up to date."""
        if not (record := read_sealed(self.folder / f"{binding}.json")):
            return None
        extension = self.folder / record["extension"]
        if file_digest(extension) != extension.stem.partition("-")[2] or not Inputs(**record["inputs"]).hold(
            self.manifest.parent
        ):
            return None
        return Built(extension, record["description"])

    def store(self, binding: str, built: Built, inputs: Inputs) -> Built:
        """Keep `built`, which was made from `inputs`, as the library for `binding`, and return the kept copy.

        The caller holds the lock. The build before this one stays, for a reader that has just found it.
        """
        earlier = sorted(self.folder.glob(f"{binding}-*.so"), key=os.path.getmtime)
        extension = self.folder / f"{binding}-{file_digest(built.extension)}.so"
        publish(extension, built.extension)
        record = {"extension": extension.name, "inputs": asdict(inputs), "description": built.description}
        publish(self.folder / f"{binding}.json", sealed_json(record))
        for path in set(earlier[:-1]) - {extension}:
            path.unlink()
        return Built(extension, built.description)


def publish(path: Path, content: Path | str) -> None:
    """Put a copy of a file, or some text, at `path` in one step."""
    with tempfile.TemporaryDirectory(prefix=".new-", dir=path.parent) as scratch:
        new = Path(scratch, path.name)
        if isinstance(content, Path):
            shutil.copy(content, new)
        else:
            new.write_text(content, "utf-8")
        new.replace(path)
