"""From LLVM IR to PTX. An LLVM error ends the process, so this runs as a program of its own.

python assembler.py LIBDEVICE ARCHITECTURE LINKED_IR PTX FILE.ll...
"""

from __future__ import annotations

import sys
from pathlib import Path

import llvmlite.binding as llvm

TRIPLE = "nvptx64-nvidia-cuda"


def main(libdevice: str, architecture: str, linked: str, ptx: str, *files: str) -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(TRIPLE).create_target_machine(cpu=architecture, opt=3)
    module, *others = (llvm.parse_assembly(Path(file).read_text("ascii")) for file in files)
    library = llvm.parse_bitcode(Path(libdevice).read_bytes())
    for part in (module, *others, library):
        part.triple, part.data_layout = TRIPLE, str(machine.target_data)
    for other in others:
        module.link_in(other)
    module.verify()
    Path(linked).write_text(str(module), "utf-8")
    module.link_in(library)
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and not symbol.name.startswith(("fl_op_", "llvm.")):
            symbol.linkage = "internal"  # so that it is inlined or dropped
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.slp_vectorization = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    text = machine.emit_assembly(module)
    if missing := [line.split()[-1] for line in text.splitlines() if line.startswith(".extern .func")]:
        sys.exit(f"it calls {', '.join(missing)}, which a GPU lacks")
    Path(ptx).write_text(text, "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
