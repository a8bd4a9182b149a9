"""Generate the shim that calls one procedure."""
