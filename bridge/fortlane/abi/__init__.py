"""What the compiler and the run time must agree on: memory layouts, codes, names and the description of a library."""
