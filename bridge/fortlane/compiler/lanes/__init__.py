"""Widening: a loop over iterations becomes loops over the lanes of one vector at a time."""
