"""Run submitted calls in the background, in an order that keeps their results."""
