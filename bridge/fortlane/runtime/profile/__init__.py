"""Record where the time of calls goes, and report it."""
