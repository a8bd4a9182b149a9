"""Find what device code is compiled with, and say how to get what is missing."""

from __future__ import annotations

import os
import re
import shutil
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from fortlane.build.toolchain import run
from fortlane.errors import BackendError
from fortlane.extras import how_to_install

FLANG_VERSION = 22  # llvmlite reads the IR of its own LLVM, and older flangs have no GPU target
GET_FLANG = (
    f"Install it with `sudo apt-get install flang-{FLANG_VERSION}` or "
    f"`conda install -c conda-forge flang={FLANG_VERSION}`, or set FLANG to its path."
)
GET_WHEELS = how_to_install("cuda")


@dataclass(frozen=True)
class Tools:
    """The paths of what device code is compiled with."""

    flang: str
    libdevice: Path

    @classmethod
    def find(cls) -> Tools:
        llvmlite_version()
        return cls(flang(), libdevice())


def flang() -> str:
    """Return the path of a flang of the right version, or raise BackendError."""
    names = [os.environ["FLANG"]] if os.environ.get("FLANG") else [f"flang-{FLANG_VERSION}", "flang"]
    folders = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.prefix, "flang", "bin"))])
    for path in filter(None, (shutil.which(name, path=folders) for name in names)):
        if re.search(rf"flang\S* version {FLANG_VERSION}\.", run(path, "--version").stdout):
            return path
    raise BackendError(f"GPU code is compiled by flang {FLANG_VERSION}, which was not found.", remedy=GET_FLANG)


def llvmlite_version() -> str:
    """Return the version of llvmlite, or raise BackendError if it is missing or too old."""
    try:
        version = metadata.version("llvmlite")
    except metadata.PackageNotFoundError:
        raise BackendError("llvmlite, which makes the PTX, is missing.", remedy=GET_WHEELS) from None
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < (0, 50):
        raise BackendError(f"llvmlite {version} cannot read the IR of flang {FLANG_VERSION}.", remedy=GET_WHEELS)
    return version


def libdevice() -> Path:
    if found := _nvidia_file("nvidia-nvvm", "nvvm/libdevice/libdevice.10.bc"):
        return found
    raise BackendError("libdevice, NVIDIA's maths library, was not found.", remedy=GET_WHEELS)


def ptxas() -> Path | None:
    """Return the path of ptxas, if it is installed. Only checks need it, since the GPU's driver assembles PTX."""
    on_path = shutil.which("ptxas")
    return _nvidia_file("nvidia-cuda-nvcc", "bin/ptxas") or (Path(on_path) if on_path else None)


def _nvidia_file(wheel: str, ending: str) -> Path | None:
    """Return a file from NVIDIA's wheel, or else from an installed toolkit."""
    try:
        files = [Path(str(file.locate())) for file in metadata.files(wheel) or () if str(file).endswith(ending)]
    except metadata.PackageNotFoundError:
        files = []
    toolkits = filter(None, (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"))
    return next((path for path in (*files, *(Path(toolkit, ending) for toolkit in toolkits)) if path.is_file()), None)
