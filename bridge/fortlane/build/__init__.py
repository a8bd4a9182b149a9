"""Compile what the other stages generate: the toolchain, the flags, the meson project and the cache."""
