"""Find NVIDIA's files, and say how to get what is missing."""

from __future__ import annotations

import os
from importlib import metadata
from pathlib import Path

from fortlane.errors import BackendError
from fortlane.extras import how_to_install


def libdevice() -> Path:
    if found := nvidia_file("nvidia-nvvm", "nvvm/libdevice/libdevice.10.bc"):
        return found
    raise BackendError("libdevice, NVIDIA's maths library, was not found.", remedy=how_to_install("cuda"))


def nvidia_file(wheel: str, ending: str) -> Path | None:
    """Return a file from NVIDIA's wheel, or else from an installed toolkit."""
    try:
        files = [Path(str(file.locate())) for file in metadata.files(wheel) or () if str(file).endswith(ending)]
    except metadata.PackageNotFoundError:
        files = []
    toolkits = filter(None, (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"))
    return next((path for path in (*files, *(Path(toolkit, ending) for toolkit in toolkits)) if path.is_file()), None)
