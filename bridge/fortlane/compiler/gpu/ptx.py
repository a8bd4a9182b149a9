"""Compile the device loops of a library into one PTX file."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from fortlane.abi.gpu_description import PTX, Loop, Note
from fortlane.build.toolchain import run
from fortlane.compiler.gpu.limits import REMEDY
from fortlane.compiler.gpu.tools import libdevice
from fortlane.errors import BackendError

LINKED = "device.ll"


def compile_loops(loops: Sequence[Loop], modules: Mapping[str, str], folder: Path, architecture: str) -> None:
    """Write LINKED and PTX, from the IR of each loop and of the "constants". One that LLVM rejects gets a problem."""
    command = sys.executable, "-P", Path(__file__).with_name("assembler.py"), libdevice(), architecture, LINKED, PTX
    for name, text in modules.items():
        (folder / f"{name}.ll").write_text(text, "ascii")

    def attempt(chosen: Sequence[Loop]) -> str:
        done = run(*command, "constants.ll", *(f"{loop.name}.ll" for loop in chosen), cwd=folder)
        return done.stdout.strip()[-500:] or f"exit status {done.returncode}" if done.returncode else ""

    if not attempt(loops):
        return
    if complaint := attempt([]):
        raise BackendError(f"llvmlite cannot make code for {architecture}: {complaint}")
    for loop in loops:
        if complaint := attempt([loop]):
            loop.problem = Note(f"this loop cannot be compiled for a GPU: {complaint}", loop.at, REMEDY)
    if complaint := attempt([loop for loop in loops if not loop.problem]):
        raise BackendError(f"the loops cannot be compiled together for a GPU: {complaint}")
