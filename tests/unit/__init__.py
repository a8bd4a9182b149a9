"""Tests of the IR and the analyses, on IR that is built by hand. They need neither a compiler nor a parser.

FORTLANE_UNIT_SCALE=50 runs each random test on 50 times as many examples.
"""
