"""Lower array values, array assignments and strings to scalar statements."""
