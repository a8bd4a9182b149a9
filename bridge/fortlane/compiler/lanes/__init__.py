"""Widening: a loop over iterations becomes a loop over blocks of them, whose phases run one vector at a time."""
