"""Outlining: a loop body becomes a routine of plain arguments, in which nothing is shared unsafely."""
