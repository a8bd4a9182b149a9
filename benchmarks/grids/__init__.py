"""The peers of the mhd and dslash benchmarks."""
