"""The shims that call procedures."""
