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


def compile_loops(
    loops: Sequence[Loop],
    sources: Mapping[str, str],
    folder: Path,
    arithmetic: Sequence[str],
    architecture: str,
    tools: Tools,
) -> None:
    """Write SOURCE, LINKED and PTX. A loop that the compilers reject is given a problem, and blocks no other."""

    def attempt(chosen: Sequence[Loop]) -> str:
        _write_sources(chosen, sources, folder)
        return _compile(folder, arithmetic, architecture, tools)

    if not attempt(loops):
        return
    if complaint := attempt([]):
        raise BackendError(f"{tools.flang} and llvmlite cannot make code for {architecture}: {complaint}")
    for loop in loops:
        if complaint := attempt([loop]):
            loop.problem = Note(f"this loop cannot be compiled for a GPU: {complaint}", loop.at, REMEDY)
    if complaint := attempt([loop for loop in loops if not loop.problem]):
        raise BackendError(f"the loops cannot be compiled together for a GPU: {complaint}")


def _write_sources(loops: Sequence[Loop], sources: Mapping[str, str], folder: Path) -> None:
    generator = (FORTRAN / "runtime/loops/philox.f90").read_text("utf-8")
    support = render("compiler/gpu/support.f90", unary=UNARY, binary=BINARY, words=LaunchStatus)
    text = "\n".join([generator, support, *(sources[loop.name] for loop in loops), ""])
    (folder / SOURCE).write_text(text, "utf-8", "surrogateescape")
    entries = render("compiler/gpu/entries.ll", loops=loops, registers=ORDERED_REGISTERS)
    (folder / "entries.ll").write_text(entries, "utf-8")


def _compile(folder: Path, arithmetic: Sequence[str], architecture: str, tools: Tools) -> str:
    """Run flang and the assembler on the sources in a folder. Return the first complaint, or "" if both succeed."""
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
            return (errors or lines[-1:])[0].strip()
    return ""
