"""The options that every benchmark takes, so that run.py can drive it."""

from __future__ import annotations

import argparse
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


class Options(argparse.Namespace):
    quick: bool
    build: bool
    cpu: bool


def options(description: str | None, own: argparse.ArgumentParser | None = None) -> Options:
    """Parse the command line. `own` holds a benchmark's further arguments."""
    parser = own or argparse.ArgumentParser()
    parser.description = description
    parser.add_argument("--quick", action="store_true", help="small sizes and few rounds, to see that it runs")
    parser.add_argument("--build", action="store_true", help="fill the caches, and time nothing")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine; it sums over threads")
    return parser.parse_args(namespace=Options())
