"""`load`: a library from a bundle or the cache, built first if need be."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fortlane.abi.description import Description
from fortlane.abi.serialisation import loads
from fortlane.build.cache import Built, CacheEntry, Variant
from fortlane.build.toolchain import Toolchain
from fortlane.digests import fortlane_digest, is_sealed
from fortlane.errors import BackendError, ManifestError, similar_file
from fortlane.runtime.host.extension import BINDINGS, command_line, require_supported_python
from fortlane.runtime.kernels import Kernels, expose
from fortlane.runtime.library.bundles import open_bundle
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.library.options import Options, choose

# PTX for one of these also runs on every later GPU.
CAPABILITIES = (70, 75, 80, 86, 89, 90)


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
    """Generate, build, cache and import a manifest, and return its drivers, containers and data.

    Args:
        manifest: The path of a manifest, or the folder of a bundle. Each load has Fortran state of its own.
        backend: How ops run: "original", "threads", "lanes", "auto" or "cuda".
        binding: "cffi" or "f2py". They behave alike, but calls through cffi cost far less.
        math: "exact", the default, or "fast", which gives up the original's bits.
        threads: The most threads of a loop. The default is OMP_NUM_THREADS, or else this process's share of the cores.
        vec_len: The lanes in a structure. The default is 64.
        debug: Whether to add bounds checks and symbols.
        argv: The command line that the Fortran sees, with the program's name first. The default is `sys.argv`.
    """
    require_supported_python()
    choose("binding", binding, BINDINGS)
    options, variant = Options(backend, threads), Variant("exact" if math is None else math, vec_len, bool(debug))
    words = command_line(argv)
    if os.path.isdir(manifest):
        asked = {"math": math, "vec_len": vec_len, "debug": debug or None}
        extension, description, find_image = open_bundle(path := Path(os.path.abspath(manifest)), binding, asked)
    else:
        path = manifest_path(manifest)
        built = obtain(path, variant, binding)
        extension, description = built.extension, built.description
        find_image = partial(obtain_image, path, variant, binding, extension)
    library = Library(extension, binding, loads(description, Description), options, find_image, words)
    library.loaded_with = {
        "manifest": path,
        "binding": binding,
        "math": math,
        "vec_len": vec_len,
        "debug": bool(debug),
        "backend": backend,
        "threads": threads,
        "argv": words.split(b"\0")[:-1],
    }
    kernels = expose(library)
    if backend == "cuda":
        kernels._dispatcher.gpu.open_session()
    return kernels


def manifest_path(manifest: str | os.PathLike[str]) -> Path:
    path = Path(manifest).absolute()
    path = path.parent.resolve() / path.name
    if not path.is_file():
        remedy = similar_file(path) or "`fortlane init SOURCES...` writes a first one."
        raise ManifestError(f"there is no manifest {path}.", remedy=remedy)
    return path


def obtain(manifest: Path, variant: Variant, binding: str, toolchain: Toolchain | None = None) -> Built:
    """Return the library of `manifest` for `variant` and `binding` from the cache, built first if need be."""
    require_supported_python()
    toolchain = toolchain or Toolchain.find()
    cached = CacheEntry(manifest, variant, toolchain)
    if built := cached.find(binding):
        return built
    from fortlane.compiler.compile import build  # the compiler stages are slow to import

    return build(cached, variant, toolchain, binding)


def obtain_image(manifest: Path, variant: Variant, binding: str, extension: Path, capability: int) -> Path:
    """Return the folder of the code for a GPU of `capability` that goes with the built library `extension`."""
    architecture = f"sm_{max(known for known in CAPABILITIES if known <= capability)}"
    cached = CacheEntry(manifest, variant, Toolchain.find())
    folder = cached.folder / f"{extension.stem}.{architecture}-{fortlane_digest()}"
    if not is_sealed(folder):
        if not (built := cached.find(binding)) or built.extension != extension:
            raise BackendError(
                f"the sources of {manifest.name} have changed since it was loaded.", remedy="Load it again."
            )
        from fortlane.compiler.gpu.images import build_image

        build_image(folder, manifest, variant, architecture)
    return folder
