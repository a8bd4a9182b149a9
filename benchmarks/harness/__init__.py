"""What the benchmarks share: peers built from the same sources, interleaved timing, and Markdown."""

from harness.command import ROOT, SHARED, Options, options, write_project
from harness.markdown import figure, print_table
from harness.peers import Peer, flang, gfortran, openmp
from harness.timing import Entrant, race, statement_seconds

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
    "race",
    "statement_seconds",
    "write_project",
]
