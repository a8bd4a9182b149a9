"""Side exits: the branches that the original runs in place of the parallel loop."""
