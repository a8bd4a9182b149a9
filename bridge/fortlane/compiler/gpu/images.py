"""The device code of a library: made when it is first asked for, and kept beside the library in the cache."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from fortlane.abi.gpu_description import INDEX, PTX, GpuEntry, Image, Loop, Note, Touches
from fortlane.abi.serialisation import dumps
from fortlane.build.cache import Variant
from fortlane.build.flags import EXACT, FAST
from fortlane.build.locks import locked
from fortlane.build.toolchain import Toolchain
from fortlane.compiler.generate import PIPELINE, Generated, deep_recursion, generate
from fortlane.compiler.gpu.limits import REMEDY
from fortlane.compiler.gpu.loops import DeviceLoop
from fortlane.compiler.gpu.ptx import LINKED, SOURCE, compile_loops
from fortlane.compiler.gpu.tools import Tools
from fortlane.compiler.gpu.touches import HostAccesses
from fortlane.compiler.ir import Procedure
from fortlane.digests import is_sealed, seal
from fortlane.errors import BackendError, Error, UnsupportedError
from fortlane.progress import progress, stage

FILES = (SOURCE, LINKED, PTX, INDEX)


def build_image(folder: Path, manifest: Path, variant: Variant, architecture: str) -> None:
    """Compile the device code of a manifest into `folder`, which appears whole or not at all."""
    tools = Tools.find()
    with progress(f"building {manifest.name} for {architecture}"), locked(folder.parent):
        if is_sealed(folder):
            return
        generated = generate(manifest, variant, Toolchain.find())
        with PIPELINE, deep_recursion():
            loops, sources = _loops(generated)
            image = Image(architecture, loops, _entries(generated))
        with tempfile.TemporaryDirectory(prefix=".new-", dir=folder.parent) as scratch:
            good = [loop for loop in loops.values() if not loop.problem]
            stage(f"compiling {len(good)} loops")
            compile_loops(good, sources, Path(scratch), _arithmetic(generated), architecture, tools)
            Path(scratch, INDEX).write_text(dumps(image), "utf-8")
            (new := Path(scratch, "whole")).mkdir()
            for name in FILES:
                shutil.move(Path(scratch, name), new)
            seal(new)
            if not is_sealed(folder):  # where there are no locks, another process may have been first
                shutil.rmtree(folder, ignore_errors=True)
                new.rename(folder)


def _arithmetic(generated: Generated) -> list[str]:
    """Return flang's flags, which are the CPU's. -ffast-math would also assume that nothing is NaN or infinite."""
    wraps = any(dialect.last("-fwrapv|-fno-strict-overflow") for dialect in generated.program.dialects)
    return [*(FAST if generated.project.flags.fast else EXACT), *(["-fwrapv"] if wraps else [])]


def _loops(generated: Generated) -> tuple[dict[str, Loop], dict[str, str]]:
    """Return the description of each loop by its number, and the Fortran of each by its name."""
    loops, sources = {}, {}
    layouts = {module: op.layout for op in generated.ops for module, _ in op.loops}
    for module, layout in layouts.items():
        at = module.kernel.loop.at
        try:
            made = DeviceLoop(module.name, module.views, generated.program, layout.lanes if layout else None)
            sources[module.name], loop = made.fortran(), made.loop
        except (BackendError, UnsupportedError) as error:
            cause = error.cause if isinstance(error, BackendError) else f"a GPU cannot run {error.cause}."
            loop = Loop(module.name, list(at), Note(cause, list(error.at or at), REMEDY))
        loops[str(module.number)] = loop
    return loops, sources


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
