"""The device code of a library: made when it is first asked for, and kept beside the library in the cache."""

from __future__ import annotations

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from fortlane.abi.gpu_description import INDEX, PTX, GpuEntry, Image, Loop, Note, Touches
from fortlane.abi.serialisation import dumps
from fortlane.build.cache import Variant
from fortlane.build.locks import locked
from fortlane.build.processors import Machine
from fortlane.build.toolchain import Toolchain, run
from fortlane.compiler.generate import PIPELINE, Generated, deep_recursion, generate
from fortlane.compiler.gpu.constants import Constants
from fortlane.compiler.gpu.limits import REMEDY
from fortlane.compiler.gpu.loops import DeviceLoop
from fortlane.compiler.gpu.tools import libdevice
from fortlane.compiler.gpu.touches import HostAccesses
from fortlane.compiler.ir import FALSE, Procedure
from fortlane.digests import is_sealed, seal
from fortlane.errors import BackendError, Error, UnsupportedError
from fortlane.progress import progress, stage

LINKED = "device.ll"


def build_image(folder: Path, manifest: Path, variant: Variant, architecture: str) -> None:
    """Compile the device code of a manifest into `folder`, which appears whole or not at all."""
    libdevice()
    with progress(f"building {manifest.name} for {architecture}"), locked(folder.parent):
        if is_sealed(folder):
            return
        generated = generate(manifest, variant, Toolchain.find())
        constants, project = Constants(generated.program), generated.project
        with PIPELINE, deep_recursion():
            loops, modules = _loops(generated, constants)
            image = Image(architecture, loops, _entries(generated))
        with tempfile.TemporaryDirectory(prefix=".new-", dir=folder.parent) as scratch:
            stage(f"compiling {len(modules)} loops")
            compiler = [*project.toolchain.compiler, *project.flags.of("kernel")]
            (new := Path(scratch, "whole")).mkdir()
            _assemble([constants.definitions(compiler, Path(scratch)), *modules], new, architecture)
            (new / INDEX).write_text(dumps(image), "utf-8")
            seal(new)
            if not is_sealed(folder):  # where there are no locks, another process may have been first
                shutil.rmtree(folder, ignore_errors=True)
                new.rename(folder)


def _assemble(modules: list[str], folder: Path, architecture: str) -> None:
    """Write LINKED and PTX into `folder`. The IR goes beside it."""
    files = [folder.with_name(f"{number}.ll") for number in range(len(modules))]
    for file, text in zip(files, modules, strict=True):
        file.write_text(text, "ascii")
    command = sys.executable, "-P", Path(__file__).with_name("assembler.py"), libdevice(), architecture, LINKED, PTX
    done = run(*command, *files, cwd=folder)
    if done.returncode:
        raise BackendError(f"LLVM cannot make code for {architecture}:\n{done.stdout[-2000:]}", remedy=REMEDY)


def _loops(generated: Generated, constants: Constants) -> tuple[dict[str, Loop], list[str]]:
    """Return the description of each loop by its number, and the IR of those that a GPU can run."""
    loops, modules = {}, []
    layouts = {module: op.layout for op in generated.ops for module, _ in op.loops}
    for module, layout in layouts.items():
        kernel, at = module.kernel, module.kernel.loop.at
        target = replace(module.target, machine=Machine(module.target.machine.triple, "", "+fma"))  # as every GPU has
        # If a GPU cannot run the tests before a side exit, the calls that may reach it stay on the host.
        for tries in (True, False) if kernel.may_exit != FALSE or kernel.logs_output else (False,):
            try:
                made = DeviceLoop(module.name, module.views, layout.lanes if layout else None, target, constants, tries)
                loop = made.loop
                modules.append(str(made.module))
                break
            except (BackendError, UnsupportedError) as error:
                cause = error.cause if isinstance(error, BackendError) else f"a GPU cannot run {error.cause}."
                loop = Loop(module.name, list(at), Note(cause, list(error.at or at), REMEDY))
        loops[str(module.number)] = loop
    return loops, modules


def _entries(generated: Generated) -> dict[str, GpuEntry]:
    ops, everything = {op.entry: op for op in generated.ops}, Touches(everything=True)
    program, entries = generated.program, {}
    has_openmp = any(dialect.enabled("openmp") for dialect in program.dialects)
    host = HostAccesses(program, [module.kernel for op in generated.ops for module, _ in op.loops])
    for entry in dict.fromkeys((*generated.manifest.entries, *ops)):  # the loop of a map comes after its MAP_OP
        try:
            found = (program.find if entry.kind == "ROUTINE" else program.find_specific)(entry.kernel, entry.at)
        except Error:
            found = None
        whole = host.touches(found) if isinstance(found, Procedure) else everything
        modules = [module for module, _ in ops[entry].loops] if entry in ops else []
        serial = whole
        # Inside the user's own parallel region, a loop runs on the host without telling the run time.
        if modules and isinstance(found, Procedure) and (ops[entry].layout or not has_openmp):
            serial = host.touches(found, [module.kernel for module in modules], ops[entry].layout is not None)
        entries[entry.driver] = GpuEntry([str(module.number) for module in modules], serial, whole)
    return entries
