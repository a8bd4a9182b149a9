"""Device code: each outlined loop as Fortran for one GPU thread, and from there through flang and LLVM to PTX."""
