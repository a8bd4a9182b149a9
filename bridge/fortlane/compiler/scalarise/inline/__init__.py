"""Inlining: a loop body becomes scalar statements with no calls, no array syntax and few small loops."""
