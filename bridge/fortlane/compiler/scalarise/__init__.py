"""Reduce the body of an op to one loop of scalar statements, with no calls and no array syntax."""
