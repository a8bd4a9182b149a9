"""Runs PTX on the host, so that the tests cover LLVM's NVPTX back end and libdevice too.

The PTX becomes C, one statement for each instruction, by the semantics of the PTX ISA. A misaligned access, an access
outside its state space or allocation, an atomic on local memory and a write to what `ld.global.nc` reads are faults.
It does not model ptxas, warps or real concurrency. `.approx` is exact, but for what the ISA spells out.
"""
