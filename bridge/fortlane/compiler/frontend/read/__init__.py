"""Reading: the manifest, and Fortran text as statements, program units and syntax trees."""
