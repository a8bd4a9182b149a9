"""Applications written on the public API of fortlane."""
