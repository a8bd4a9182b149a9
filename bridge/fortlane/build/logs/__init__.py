"""The import of a user's own build from its log. The log is data: nothing in it is executed."""
