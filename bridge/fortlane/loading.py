"""`load`: a library from a bundle or the cache, built first if need be."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from fortlane.abi.description import Description
from fortlane.abi.serialisation import loads
from fortlane.build.cache import Built, CacheEntry, Variant
from fortlane.build.toolchain import Toolchain
from fortlane.build.tuning import recall
from fortlane.digests import digest, fortlane_digest, is_sealed
from fortlane.errors import BackendError, ManifestError, similar_file
from fortlane.runtime.host.extension import BINDINGS, command_line, require_supported_python
from fortlane.runtime.kernels import Kernels, expose
from fortlane.runtime.library.bundles import open_bundle
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.library.options import Options, choose

if TYPE_CHECKING:
    from fortlane.tune.session import Session

# PTX for one of these also runs on every later GPU.
CAPABILITIES = (70, 75, 80, 86, 89, 90)
session: Session | None = None  # while `fortlane tune` runs a script


def load(
    manifest: str | os.PathLike[str],
    *,
    backend: str = "auto",
    binding: str = "cffi",
    math: str | None = None,
    threads: int | None = None,
    vec_len: int | None = None,
    debug: bool = False,
    argv: Sequence[str | bytes | os.PathLike[str]] | None = None,
) -> Kernels:
    """Generate, build, cache and import a manifest, or open the folder of a bundle.

    Each load has Fortran state of its own. `math` is "exact" (the default) or "fast". `threads=None` means
    OMP_NUM_THREADS, or else this process's share of the cores. `debug` adds bounds checks and symbols.
    `argv` is the command line that the Fortran sees, with the program's name first. The default is `sys.argv`.
    """
    require_supported_python()
    choose("binding", binding, BINDINGS)
    options, variant = Options(backend, threads), Variant("exact" if math is None else math, vec_len, bool(debug))
    words = command_line(argv)
    if os.path.isdir(manifest):
        asked = {"math": math, "vec_len": vec_len, "debug": debug or None}
        extension, description, find_image = open_bundle(Path(os.path.abspath(manifest)), binding, asked)
        library = Library(extension, binding, loads(description, Description), options, find_image, words)
    elif session and session.manifest == manifest_path(manifest):
        library = _open(session.manifest, session.variant(variant), binding, options, Toolchain.find(), words)
        session.watch(library, variant)
    else:
        path, toolchain = manifest_path(manifest), Toolchain.find()
        variant, tuned = recall(path, variant, backend, toolchain)
        library = _open(path, variant, binding, options, toolchain, words)
        library.tuned = tuned
    if backend == "cuda":
        library.open_session()
    return expose(library)


def _open(
    manifest: Path, variant: Variant, binding: str, options: Options, toolchain: Toolchain, argv: bytes
) -> Library:
    built = obtain(manifest, variant, binding, toolchain)
    find_image = partial(obtain_image, manifest, variant, binding, built.extension)
    return Library(built.extension, binding, loads(built.description, Description), options, find_image, argv)


def manifest_path(manifest: str | os.PathLike[str]) -> Path:
    path = Path(manifest).absolute()
    path = path.parent.resolve() / path.name
    if not path.is_file():
        remedy = similar_file(path) or "`fortlane init SOURCES...` writes a first one."
        raise ManifestError(f"there is no manifest {path}.", remedy=remedy)
    return path


def obtain(manifest: Path, variant: Variant, binding: str, toolchain: Toolchain | None = None) -> Built:
    require_supported_python()
    toolchain = toolchain or Toolchain.find()
    cached = CacheEntry(manifest, variant, toolchain)
    if built := cached.find(binding):
        return built
    from fortlane.compiler.compile import build  # the compiler stages are slow to import

    return build(cached, variant, toolchain, binding)


def obtain_image(manifest: Path, variant: Variant, binding: str, extension: Path, capability: int) -> Path:
    """The folder of the device code that goes with a built library."""
    architecture = f"sm_{max(each for each in CAPABILITIES if each <= capability)}"
    cached = CacheEntry(manifest, variant, Toolchain.find())
    folder = cached.folder / f"{architecture}-{binding}-{digest(extension.name, fortlane_digest())}"
    if not is_sealed(folder):
        if not (built := cached.find(binding)) or built.extension != extension:
            raise BackendError(
                f"the sources of {manifest.name} have changed since it was loaded.", remedy="Load it again."
            )
        from fortlane.compiler.gpu.images import build_image

        build_image(folder, manifest, variant, architecture)
    return folder
