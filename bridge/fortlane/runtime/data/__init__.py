"""Read and write Fortran's variables and objects from Python."""
