"""The readers of the manifest and of Fortran text, which give statements, program units and syntax trees."""
