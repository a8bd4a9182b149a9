"""Compile the device loops of a library into one PTX file."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from fortlane.abi.gpu_description import PTX, Loop, Note
from fortlane.abi.layouts import LaunchStatus
from fortlane.build.toolchain import run
from fortlane.compiler.gpu.arithmetic import BINARY, UNARY
from fortlane.compiler.gpu.limits import REMEDY
from fortlane.compiler.gpu.tools import Tools
from fortlane.errors import BackendError
from fortlane.resources import FORTRAN
from fortlane.templating import render

SOURCE, LINKED = "device.f90", "device.ll"
ORDERED_REGISTERS = 128  # more warps help once their gathers agree


class _Failed(Exception):
    """With the compiler's complaint."""


def compile_loops(
    loops: Sequence[Loop],
    sources: Mapping[str, str],
    folder: Path,
    arithmetic: Sequence[str],
    architecture: str,
    tools: Tools,
) -> None:
    """Writes SOURCE, LINKED and PTX. A loop that the compilers reject gets a problem, and blocks no other."""

    def attempt(chosen: Sequence[Loop]) -> str:
        try:
            _compile(chosen, sources, folder, arithmetic, architecture, tools)
        except _Failed as failure:
            return str(failure)
        return ""

    if not attempt(loops):
        return
    if complaint := attempt([]):
        raise BackendError(f"{tools.flang} and llvmlite cannot make code for {architecture}: {complaint}")
    for loop in loops:
        if complaint := attempt([loop]):
            loop.problem = Note(f"this loop cannot be compiled for a GPU: {complaint}", loop.at, REMEDY)
    if complaint := attempt([loop for loop in loops if not loop.problem]):
        raise BackendError(f"the loops cannot be compiled together for a GPU: {complaint}")


def _compile(
    loops: Sequence[Loop],
    sources: Mapping[str, str],
    folder: Path,
    arithmetic: Sequence[str],
    architecture: str,
    tools: Tools,
) -> None:
    support = render("compiler/gpu/support.f90", unary=UNARY, binary=BINARY, words=LaunchStatus)
    parts = [
        (FORTRAN / "runtime/loops/philox.f90").read_text("utf-8"),
        support,
        *(sources[each.name] for each in loops),
    ]
    (folder / SOURCE).write_text("\n".join([*parts, ""]), "utf-8", "surrogateescape")
    (folder / "entries.ll").write_text(
        render("compiler/gpu/entries.ll", loops=loops, registers=ORDERED_REGISTERS), "utf-8"
    )
    target = ["--target=nvptx64-nvidia-cuda", f"-march={architecture}", "-nogpulib"]
    flags = ["-O2", "-fstack-arrays", "-w", *arithmetic, "-S", "-emit-llvm"]
    assembler = [sys.executable, "-P", Path(__file__).with_name("assembler.py")]
    for command in (
        [tools.flang, *target, *flags, "-o", "flang.ll", SOURCE],
        [*assembler, "flang.ll", "entries.ll", tools.libdevice, architecture, LINKED, PTX],
    ):
        done = run(*command, cwd=folder)
        if done.returncode:
            lines = done.stdout.strip().splitlines() or [f"exit status {done.returncode}"]
            errors = [line for line in lines if re.search(r"error: (?!Semantic errors|Could not parse)", line)]
            raise _Failed((errors or lines[-1:])[0].strip())
