"""The code by which Python reaches modules, COMMON blocks, objects and containers."""
