"""What the benchmarks share: peers built from the same sources, interleaved timing, and Markdown."""

from harness.command import ROOT, SHARED, Options, options
from harness.markdown import figure, print_table, print_target
from harness.peers import Peer, flang, gfortran, openmp
from harness.timing import Entrant, race

__all__ = [
    "ROOT",
    "SHARED",
    "Entrant",
    "Options",
    "Peer",
    "figure",
    "flang",
    "gfortran",
    "openmp",
    "options",
    "print_table",
    "print_target",
    "race",
]
