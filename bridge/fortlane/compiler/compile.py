"""From a manifest to a library in the cache."""

from __future__ import annotations

import platform
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext

from filelock import FileLock

from fortlane.abi.names import extension_name
from fortlane.abi.serialisation import dumps
from fortlane.build.cache import Built, CacheEntry, Variant
from fortlane.build.diagnostics import ShimsRejected
from fortlane.build.ninja import compile_project
from fortlane.build.toolchain import Toolchain
from fortlane.compiler.generate import generate
from fortlane.errors import BuildError


def build(cached: CacheEntry, variant: Variant, toolchain: Toolchain, binding: str) -> Built:
    """Of many processes that want the same library, one builds it and the others wait."""
    if toolchain.architecture != platform.machine():
        cause = f"{toolchain.compiler[0]} compiles for {toolchain.architecture}, whose code this Python cannot load."
        raise BuildError(cause, remedy="Unset FC. A cross compiler serves only `fortlane generate`.")
    with _locked(cached):
        if built := cached.find(binding):
            return built
        with progress(f"fortlane: building {cached.manifest.name}"):
            return _build(cached, variant, toolchain, binding, {})


@contextmanager
def _locked(cached: CacheEntry) -> Iterator[None]:
    try:
        cached.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(cached.folder / "lock").acquire()
    except OSError as error:
        raise BuildError(
            f"the cache cannot be written: {error}.", remedy="Set FORTLANE_CACHE to another folder."
        ) from None
    with lock:
        yield


def _build(
    cached: CacheEntry, variant: Variant, toolchain: Toolchain, binding: str, rejected: Mapping[str, str]
) -> Built:
    try:
        generated = generate(cached.manifest, variant, toolchain, rejected)
        folder = compile_project(generated.project, cached.folder, binding)
    except ShimsRejected as error:
        # A shim that the compiler cannot build blocks only what it serves.
        if error.shims.keys() <= rejected.keys():
            raise
        return _build(cached, variant, toolchain, binding, {**rejected, **error.shims})
    built = Built(folder / f"{extension_name(binding)}.so", dumps(generated.description))
    return cached.store(binding, built, generated.inputs)


def progress(text: str) -> AbstractContextManager[object]:
    if sys.stderr is None or not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console
    from rich.text import Text

    return Console(stderr=True).status(Text(text))
