"""`fortlane doctor`: what this machine has of what a build needs."""

from __future__ import annotations

import os
import platform
import shutil
import tempfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fortlane.build.cache import CacheEntry, Variant, cache_folder
from fortlane.build.toolchain import Toolchain, ninja, python_headers
from fortlane.build.workspaces import remove_orphans, workspace_root
from fortlane.cli.cache import entries, size
from fortlane.compiler.gpu import tools
from fortlane.errors import BackendError, BuildError, Error
from fortlane.loading import load, manifest_path
from fortlane.runtime.gpu import devices
from fortlane.runtime.host.extension import BINDINGS
from fortlane.runtime.host.processor import default_threads, processor

PACKAGES = ("numpy", "cffi", "jinja2", "llvmlite", "meson", "platformdirs")
TRIAL = """subroutine double_all(n, x)
  integer :: n, i
  real(8) :: x(n)
  do i = 1, n
    x(i) = 2*x(i)
  end do
end subroutine
"""


def examine() -> bool:
    """Print a table of the checks, and return whether all is well."""
    checks: dict[str, Callable[[], object]] = {
        "compiler": _compiler,
        "Python": lambda: f"{platform.python_version()}, headers in {python_headers()}",
        "packages": _packages,
        "ninja": ninja,
        "addr2line": lambda: shutil.which("addr2line") or "missing, so a `stop` is reported without its line",
        "processor": _processor,
        "cache": _cache,
        "trial build": _trial,
    }
    table, is_well = Table(box=None, show_header=False), True
    for overflow in ("ignore", "ignore", "fold"):
        table.add_column(overflow=overflow)
    for name, run in checks.items():
        try:
            if is_well or run is not _trial:
                table.add_row("[green]ok", name, Text(str(run())))
        except (Error, OSError) as error:
            table.add_row("[red]FAILED", name, Text(str(error)))
            is_well = False
    for name, run in _gpu_checks().items():
        try:
            table.add_row("[green]ok", name, Text(str(run())))
        except BackendError as error:  # the CPU back ends need none of these
            table.add_row("[yellow]no", name, Text(str(error)))
    Console().print(table)
    return is_well


def _gpu_checks() -> dict[str, Callable[[], object]]:
    def gpu() -> str:
        device = devices.open_device()
        device.argsort(device.allocate(16), 2)  # CuPy compiles a part of a sort, which a bare driver cannot
        return f"{device.name}, sm_{device.capability}, and it can sort"

    return {"libdevice": tools.libdevice, "GPU": gpu}


def _compiler() -> str:
    toolchain = Toolchain.find()
    return f"{toolchain.version}, {toolchain.compiler[0]}"


def _packages() -> str:
    try:
        return ", ".join(f"{name} {metadata.version(name)}" for name in PACKAGES)
    except metadata.PackageNotFoundError as error:
        raise BuildError(f"{error.name} is missing.", remedy=f"Run: pip install {error.name}") from None


def _processor() -> str:
    widest = next((name for name in ("avx512f", "avx2", "sve", "asimd", "sse2") if name in processor().features), "no")
    return f"{processor().model}, {widest} vectors, {default_threads()} threads"


def _cache() -> str:
    folder = cache_folder()
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise BuildError(f"{folder} cannot be written.", remedy="Set FORTLANE_CACHE to another folder.")
    return f"{folder}, {size(*entries()) >> 20} MiB, with builds in {workspace_root()}"


def _trial() -> str:
    with tempfile.TemporaryDirectory(prefix="fortlane-") as scratch:
        Path(scratch, "trial.f90").write_text(TRIAL)
        Path(scratch, "trial.h").write_text('SOURCES("trial.f90") LOOP_OP(double_all, double_all, over=i)')
        manifest, x = manifest_path(Path(scratch, "trial.h")), np.ones(10_000)
        try:
            for binding in BINDINGS:
                load(manifest, backend="lanes", binding=binding).double_all(len(x), x)
        finally:
            shutil.rmtree(CacheEntry(manifest, Variant(), Toolchain.find()).folder, ignore_errors=True)
            remove_orphans()
    if not np.all(x == 2 ** len(BINDINGS)):
        raise BuildError("a loop gave a wrong result.", remedy="Set FC to another gfortran.")
    return f"a parallel loop runs through {' and '.join(BINDINGS)}"
