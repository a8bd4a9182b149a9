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

    Each load has Fortran variables of its own, which last until the process ends. A load builds again only when the
    manifest, the sources, the compiler, the processor, Python, NumPy or fortlane has changed. Any number of processes
    may load at once.

    Args:
        manifest: The path of a manifest, or the folder of a bundle that `fortlane build` wrote.
        backend: How ops run. `"original"` is your routine, run serially. `"threads"` adds threads, and `"lanes"` adds
            SIMD lanes to those. `"auto"` chooses among these three for each loop, and `"cuda"` uses an NVIDIA GPU.
        binding: `"cffi"` or `"f2py"`. They behave alike.
        math: `"exact"`, the default, keeps the original's bits, and `"fast"` gives them up for speed.
        threads: The most threads of a loop, up to 1,024. The default is `OMP_NUM_THREADS`, or else this process's share
            of the cores.
        vec_len: The number of particles in a structure of a container, up to 1,024. The default is 64.
        debug: Whether to add bounds checks and symbols. Ops then run without lanes.
        argv: The command line that the Fortran sees, with the program's name first. The default is `sys.argv`.

    Returns:
        The loaded kernels, with an attribute for each entry of the manifest.

    Raises:
        ManifestError: The manifest is missing or malformed, or names something that the sources lack.
        BuildError: The sources do not compile or link, a tool is missing, or a bundle is damaged or was built with
            other settings.
        UnsafeKernelError: The iterations of an op may depend on each other.
        BackendError: This machine cannot run the back end or the bundle.
        TypeError: A setting has the wrong type.
        ValueError: A setting is unknown or out of range.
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


def obtain(manifest: Path, variant: Variant, binding: str) -> Built:
    """Return the library of `manifest` for `variant` and `binding` from the cache, built first if need be."""
    require_supported_python()
    toolchain = Toolchain.find()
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
