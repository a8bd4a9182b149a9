"""The options that every benchmark takes, so that run.py can drive it, and the folders that they use."""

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


def write_project(name: str, manifest: str, source: str) -> Path:
    """Write NAME.f90 and a manifest to a lasting folder, so that their build stays cached."""
    folder = ROOT / "build" / "benchmarks" / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.f90").write_text(source)
    (folder / "kernels.h").write_text(manifest)
    return folder / "kernels.h"
