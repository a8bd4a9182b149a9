"""Open a bundle: a folder with built libraries, which loads with no compiler at hand."""

from __future__ import annotations

import ctypes
import os
import sysconfig
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from fortlane.digests import digest, file_digest, fortlane_digest, read_sealed
from fortlane.errors import BackendError, BuildError, ManifestError
from fortlane.runtime.host import openmp
from fortlane.runtime.host.processor import processor

INDEX, CUDA = "bundle.json", "cuda"
REBUILD = "Build the bundle again with `fortlane build --out`"
_GCC_NAMES = {"pni": "sse3", "abm": "lzcnt", "bmi1": "bmi", "pclmulqdq": "pclmul"}


def feature_name(name: str) -> str:
    """Return one spelling for `name`, which is a flag of /proc/cpuinfo, gfortran's macro for it, or LLVM's name."""
    return _GCC_NAMES.get(name, name).replace("_", "").replace(".", "").lower()


def image_name(architecture: str, digests: Mapping[str, str]) -> str:
    """Return a folder name that follows the content, since a GPU's driver remembers code by its path."""
    return f"{architecture}-{digest(sorted(digests.items()))}"


def open_bundle(folder: Path, binding: str, asked: Mapping[str, object]) -> tuple[Path, str, Callable[[int], Path]]:
    """Return the extension for `binding` in `folder`, its description, and what finds its device code.

    `asked` holds the settings that only a build can honour, with None for each that was left open.
    """
    if not (folder / INDEX).is_file():
        raise ManifestError(f"the folder {folder} is not a bundle.", remedy="Pass the manifest file itself.")
    if not (index := read_sealed(folder / INDEX)):
        raise BuildError(f"{folder / INDEX} is damaged, or from another version of fortlane.", remedy=f"{REBUILD}.")
    if index.get("runtime") != fortlane_digest():
        raise BuildError(f"another version of fortlane built {folder}.", remedy=f"{REBUILD}.")
    for name, value in asked.items():
        if value is not None and value != index[name]:
            raise BuildError(
                f"the bundle has {name}={index[name]!r}, not {value!r}.", remedy=f"{REBUILD} and that setting."
            )
    if binding not in index["extensions"]:
        raise BuildError(f"the bundle lacks the {binding} binding.", remedy=f"{REBUILD}, without --binding.")
    if binding == "f2py" and index["python"] != sysconfig.get_config_var("SOABI"):
        raise BuildError(f"the f2py binding of this bundle is for {index['python']}.", remedy='Use binding="cffi".')
    here = processor()
    if lacking := sorted(set(index["needs"]) - {here.architecture, here.model, *map(feature_name, here.features)}):
        cause = f"the bundle {folder} may use instructions that this processor lacks: {', '.join(lacking)}."
        raise BackendError(cause, remedy=f"{REBUILD} on a machine like this one, or with a lower --march.")
    for name, expected in index["libraries"].items():
        _open_library(folder / name, expected)
    extension = folder / index["extensions"][binding]
    _require_whole(extension, index["digests"][binding])
    return extension, index["description"], partial(_image, folder, index["cuda"])


def _require_whole(path: Path, expected: str) -> None:
    if file_digest(path) != expected:
        raise BuildError(f"{path} is missing or damaged.", remedy="Copy the whole bundle again.")


def _open_library(path: Path, expected: str) -> None:
    """Open the bundle's copy before the system's, which may be older than the compiler that built it.

    The system's serves if the copy was left out, is damaged or needs a newer C library.
    """
    try:
        ctypes.CDLL(path.name, os.RTLD_NOLOAD)
    except OSError:
        if file_digest(path) == expected:  # the loader would crash on one that is cut short
            with suppress(OSError), openmp.loading():
                ctypes.CDLL(str(path))


def _image(folder: Path, images: Mapping[str, Mapping[str, str]], capability: int) -> Path:
    """Return the folder of the device code that a GPU of this compute capability runs best."""
    usable = [name for name in images if int(name.removeprefix("sm_")) <= capability]
    if not usable:
        held = f"only for {' and '.join(images)} or later, and this GPU is sm_{capability}" if images else "for no GPU"
        raise BackendError(f"the bundle has code {held}.", remedy=f"{REBUILD} DIR --cuda sm_{min(capability, 90)}.")
    best = max(usable, key=lambda name: int(name.removeprefix("sm_")))
    image = folder / CUDA / image_name(best, images[best])
    if not image.is_dir():
        cause = f"{image} is gone: the bundle has been rebuilt or moved since it was loaded, or was copied in part."
        raise BackendError(cause, remedy="Load it again, from a whole copy.")
    for name, expected in images[best].items():
        _require_whole(image / name, expected)
    return image
