"""Scalar models for MAP_OP, with their ports for `numba.vectorize`."""
