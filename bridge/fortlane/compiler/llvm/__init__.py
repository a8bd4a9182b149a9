"""LLVM IR with explicit vectors: a builder, the emitter of a kernel's lanes, and the maths routines."""
