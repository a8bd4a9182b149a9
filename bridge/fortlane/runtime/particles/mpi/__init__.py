"""Move particles between MPI ranks, and save them in checkpoints."""
