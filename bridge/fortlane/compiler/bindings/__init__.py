"""Bind the resolved program to C: shims, probes, container layouts and their description."""
