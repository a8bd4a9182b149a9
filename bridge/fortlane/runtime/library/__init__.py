"""Open a built library, and hold the state of one load."""
