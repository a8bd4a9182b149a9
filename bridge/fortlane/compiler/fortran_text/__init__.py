"""Writing Fortran: the IR printer, the kernels of each op, and the patched copies of the user's files."""
