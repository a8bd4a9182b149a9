"""Compile LLVM IR to object files. An error in LLVM ends the process, so this runs as a program of its own.

python llvm_objects.py TRIPLE CPU FEATURES FILE.ll...
"""

from __future__ import annotations

import sys
from pathlib import Path

import llvmlite.binding as llvm


def compile_module(text: str, machine: llvm.TargetMachine) -> bytes:
    """Return the object code of a module. The emitter has made its vectors and unrolled its loops already."""
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


def main(triple: str, cpu: str, features: str, *files: str) -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine(
        cpu, features, opt=2, reloc="pic", codemodel="small"
    )
    for source in map(Path, files):
        partial = source.with_suffix(".new")
        partial.write_bytes(compile_module(source.read_text("ascii"), machine))
        partial.replace(source.with_suffix(".o"))


if __name__ == "__main__":
    main(*sys.argv[1:])
