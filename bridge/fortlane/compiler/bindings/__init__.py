"""The program's interface to C: shims, probes, container layouts and their description."""
