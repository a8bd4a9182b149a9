"""What a program with no Python needs: a Fortran module, a C header and the rules that build a library."""
