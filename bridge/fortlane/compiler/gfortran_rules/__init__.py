"""Imitate the choices of gfortran that decide the bits of a result."""
