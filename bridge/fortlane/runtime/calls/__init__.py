"""Call Fortran from Python, and Python from Fortran."""
