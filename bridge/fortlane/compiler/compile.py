"""From a manifest to a library in the cache, in as many rounds as the compiler's answers call for."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock

from fortlane.abi.names import extension_name
from fortlane.abi.serialisation import dumps
from fortlane.build.cache import Built, CacheEntry, Variant
from fortlane.build.diagnostics import ShimsRejected
from fortlane.build.ninja import compile_project, vectorised_lines
from fortlane.build.toolchain import Toolchain
from fortlane.compiler.generate import Generated, deep_recursion, generate
from fortlane.compiler.lanes.operations import FEWEST_LANES
from fortlane.compiler.missed_loops import missed_loops
from fortlane.errors import BuildError, Location


def build(cached: CacheEntry, variant: Variant, toolchain: Toolchain, binding: str) -> Built:
    """Of many processes that want the same library, one builds it and the others wait."""
    with _locked(cached):
        if built := cached.find(binding):
            return built
        with progress(f"fortlane: building {cached.manifest.name}"):
            return _build(cached, variant, toolchain, binding, {})


def examine(cached: CacheEntry, variant: Variant, toolchain: Toolchain) -> Generated:
    """Compiles the ops alone, so that their reports hold what the compiler made of them."""
    with _locked(cached), progress(f"fortlane: checking {cached.manifest.name}"):
        return _vectorised(cached, variant, toolchain, {}, None)[0]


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
        generated, folder = _vectorised(cached, variant, toolchain, rejected, binding)
    except ShimsRejected as error:
        # A shim that the compiler cannot build blocks only what it serves.
        if error.shims.keys() <= rejected.keys():
            raise
        return _build(cached, variant, toolchain, binding, {**rejected, **error.shims})
    built = Built(folder / f"{extension_name(binding)}.so", dumps(generated.description))
    return cached.store(binding, built, generated.inputs)


def _vectorised(
    cached: CacheEntry, variant: Variant, toolchain: Toolchain, rejected: Mapping[str, str], binding: str | None
) -> tuple[Generated, Path]:
    """A loop that was not vectorised is cut into its lines. Those that then are join up again in the third round."""
    isolated: frozenset[Location] = frozenset()
    for last in (False, False, True):
        generated = generate(cached.manifest, variant, toolchain, rejected, isolated)
        if not binding and not generated.ops:
            return generated, cached.folder
        folder = compile_project(generated.project, cached.folder, binding)
        missed = _missed(generated, folder) if _can_vectorise(generated, variant) else []
        lines = frozenset[Location]().union(*missed)
        if last or (lines == isolated) or (not isolated and all(len(each) == 1 for each in missed)):
            break
        isolated = lines
    return generated, folder


def _can_vectorise(generated: Generated, variant: Variant) -> bool:
    checks = any(flag.startswith(("-fcheck", "-fsanitize")) for flag in generated.project.flags.of("kernel"))
    return not checks and variant.lanes >= FEWEST_LANES


def _missed(generated: Generated, folder: Path) -> list[frozenset[Location]]:
    """Also notes them in the ops' reports."""
    missed = []
    with deep_recursion():
        for module in dict.fromkeys(module for op in generated.ops for module, _ in op.loops):
            loops = missed_loops(module.simd_loops, vectorised_lines(folder, f"ops/{module.file}"))
            for at in frozenset[Location]().union(*loops):
                module.widened.notes.setdefault(at, set()).add("the compiler does not vectorise it")
            missed += loops
    return missed


def progress(text: str) -> AbstractContextManager[object]:
    if sys.stderr is None or not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console
    from rich.text import Text

    return Console(stderr=True).status(Text(text))
