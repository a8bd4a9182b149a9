"""Read Fortran sources, and resolve them into typed IR."""
