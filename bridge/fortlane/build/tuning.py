"""The results of `fortlane tune`. They lie in the cache beside their build, and hold as long as its inputs do."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from fortlane.build.cache import CacheEntry, Variant, publish
from fortlane.build.inputs import Inputs
from fortlane.build.toolchain import Toolchain
from fortlane.digests import read_sealed, sealed_json
from fortlane.runtime.library.tuned import Choice, Size, Tuned, Winner

FILE = "tuned.json"


@dataclass(frozen=True)
class Stored:
    """The winners for one cache entry, and the `vec_len` to build in place of that entry's own, if any."""

    winners: Sequence[Winner] = ()
    vec_len: int | None = None


def built_from(cached: CacheEntry, binding: str) -> Inputs:
    return Inputs(**json.loads((cached.folder / f"{binding}.json").read_bytes())["inputs"])


def write(cached: CacheEntry, inputs: Inputs, stored: Stored) -> None:
    record = {"manifest": str(cached.manifest), "inputs": asdict(inputs), **asdict(stored)}
    publish(cached.folder / FILE, sealed_json(record))


def read(cached: CacheEntry) -> Stored:
    """Return the tuning in `cached`, which is empty unless it is there, whole and up to date."""
    record = read_sealed(cached.folder / FILE)
    if not record or not Inputs(**record["inputs"]).hold(cached.manifest.parent):
        return Stored()
    winners = [Winner(name, limit, Size(*size), Choice(*choice)) for name, limit, size, choice in record["winners"]]
    return Stored(winners, record["vec_len"])


def recall(manifest: Path, variant: Variant, backend: str, toolchain: Toolchain) -> tuple[Variant, Tuned]:
    """Return the variant of `manifest` to load, where `variant` and `backend` were asked for, and its tuning."""
    stored = read(CacheEntry(manifest, variant, toolchain))
    if stored.vec_len and backend == "auto":
        variant = replace(variant, vec_len=stored.vec_len)
        stored = read(CacheEntry(manifest, variant, toolchain))
    return variant, Tuned(stored.winners)


def forget(manifest: Path, cache: Path) -> int:
    """Remove the tuning of every variant of a manifest, and give their number."""
    paths = [path for path in cache.glob(f"*/{FILE}") if _manifest_of(path) == str(manifest)]
    for path in paths:
        path.unlink()
    return len(paths)


def _manifest_of(path: Path) -> str | None:
    try:
        return str(json.loads(path.read_bytes())["manifest"])
    except (OSError, ValueError):
        return None
