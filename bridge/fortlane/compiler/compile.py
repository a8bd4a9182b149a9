"""From a manifest to a library in the cache."""

from __future__ import annotations

import platform
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from fortlane.abi.names import extension_name
from fortlane.abi.serialisation import dumps
from fortlane.build.ahead.head_start import HeadStart
from fortlane.build.cache import Built, CacheEntry, Variant
from fortlane.build.diagnostics import ShimsRejected
from fortlane.build.locks import locked
from fortlane.build.ninja import compile_project, link_binding
from fortlane.build.toolchain import Toolchain
from fortlane.build.workspaces import remove_orphans, workspace
from fortlane.compiler.generate import generate
from fortlane.errors import BuildError
from fortlane.progress import progress, stage
from fortlane.runtime.host.extension import BINDINGS


def build(cached: CacheEntry, variant: Variant, toolchain: Toolchain, binding: str) -> Built:
    """Of many processes that want the same library, one builds it and the others wait."""
    if toolchain.architecture != platform.machine():
        cause = f"{toolchain.compiler[0]} compiles for {toolchain.architecture}, whose code this Python cannot load."
        raise BuildError(cause, remedy="Unset FC. A cross compiler serves only `fortlane generate`.")
    with progress(f"building {cached.manifest.name}"), ExitStack() as held:
        if not cached.folder.exists():
            with _writing("the build folder", "TMPDIR"):
                remove_orphans()
        stage("waiting for another process that builds it")
        with _writing("the cache", "FORTLANE_CACHE"):
            held.enter_context(locked(cached.folder))
        if built := cached.find(binding):
            return built
        with _writing("the build folder", "TMPDIR"):
            folder = held.enter_context(workspace(cached.folder))
        built = _from_other_binding(cached, folder, binding) or _build(cached, folder, variant, toolchain, binding, {})
        with _writing("the cache", "FORTLANE_CACHE"):
            return cached.store(binding, built)


def _from_other_binding(cached: CacheEntry, folder: Path, binding: str) -> Built | None:
    """The bindings differ only in their glue, so the second one needs no analysis."""
    for other in filter(None, map(cached.find, BINDINGS)):
        with closing(HeadStart(folder)) as ahead:
            if products := link_binding(other.extension, folder, binding, ahead):
                return replace(other, extension=products / f"{extension_name(binding)}.so")
    return None


@contextmanager
def _writing(what: str, variable: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BuildError(f"{what} cannot be written: {error}.", remedy=f"Set {variable} to another folder.") from None


def _build(
    cached: CacheEntry, folder: Path, variant: Variant, toolchain: Toolchain, binding: str, rejected: Mapping[str, str]
) -> Built:
    stage("reading the manifest")
    generated = None
    try:
        with closing(HeadStart(folder)) as ahead:
            generated = generate(cached.manifest, variant, toolchain, rejected, on_draft=ahead.begin)
            products = compile_project(generated.project, folder, binding, ahead)
    except BuildError as error:
        # A shim or a map's loop that the compiler cannot build blocks only what it serves.
        more = error.shims if isinstance(error, ShimsRejected) else generated.maps.rejection(error) if generated else {}
        if more.keys() <= rejected.keys():
            raise
        return _build(cached, folder, variant, toolchain, binding, {**rejected, **more})
    extension = products / f"{extension_name(binding)}.so"
    return Built(extension, dumps(generated.description), generated.project.machine_flags, generated.inputs)
