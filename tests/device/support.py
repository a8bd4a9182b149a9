"""Inputs that the device tests share."""

import shutil
from pathlib import Path

import numpy as np

from fortlane.compiler.gpu.tools import nvidia_file

MANIFEST = Path(__file__).parent / "sources/kernels.h"


def ptxas():
    """Return the path of ptxas, or None. Only the tests need it, since the GPU's driver assembles PTX."""
    return nvidia_file("nvidia-cuda-nvcc", "bin/ptxas") or shutil.which("ptxas")


def markers(k, n):
    rng = np.random.default_rng(n)
    p = k.marker(n)
    p["x"], p["v"], p["id"] = rng.uniform(0, 10000, n), rng.normal(size=n), rng.integers(-2, 9, n)
    return p


def original(driver):
    return driver.using(backend="original")


def transfers(counts):
    return counts["uploads"], counts["downloads"]


def line_of(text):
    """As messages spell it."""
    lines = MANIFEST.with_suffix(".F90").read_text().splitlines()
    return f"kernels.F90:{next(number for number, line in enumerate(lines, 1) if text in line)}:"
