"""From flang's LLVM IR to PTX. An LLVM error ends the process, so this runs as a program of its own.

python assembler.py FLANG_IR ENTRIES_IR LIBDEVICE ARCHITECTURE LINKED_IR PTX
"""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm


def _internalise(module: Any, kernels: set[str]) -> None:
    """Mark all but the kernels as internal, so that it is inlined or dropped."""
    for symbol in [*module.functions, *module.global_variables]:
        if not symbol.is_declaration and symbol.name not in kernels and not symbol.name.startswith("llvm."):
            symbol.linkage = "internal"
    for function in module.functions:
        if not function.is_declaration and function.name.startswith(("_QM", "fl_")) and function.name not in kernels:
            function.add_function_attribute("alwaysinline")


def main(compiled: str, entries: str, libdevice: str, architecture: str, linked: str, ptx: str) -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # flang marks the stack at every BLOCK, which older GPUs cannot do. Nothing here has a size that varies.
    text = re.sub(r"(?m)^ *(tail )?call void @llvm\.stackrestore.*$", "", Path(compiled).read_text("utf-8"))
    module, own = llvm.parse_assembly(text), llvm.parse_assembly(Path(entries).read_text("utf-8"))
    library = llvm.parse_bitcode(Path(libdevice).read_bytes())
    kernels = {function.name for function in own.functions if function.name.startswith("fl_op_")}
    for other in (own, library):
        other.triple, other.data_layout = module.triple, module.data_layout
    module.link_in(own)
    _internalise(module, kernels)
    Path(linked).write_text(str(module), "utf-8")
    module.link_in(library)
    _internalise(module, kernels)
    machine = llvm.Target.from_triple(module.triple).create_target_machine(cpu=architecture, opt=3)
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    text = machine.emit_assembly(module)
    if missing := [line.split()[-1] for line in text.splitlines() if line.startswith(".extern .func")]:
        sys.exit(f"it calls {', '.join(missing)}, which a GPU lacks")
    Path(ptx).write_text(text, "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
