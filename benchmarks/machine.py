"""The machine and the tools that the figures come from."""

import os
import platform
import subprocess
from importlib import metadata

from fortlane.compiler.gpu.tools import FLANG_VERSION
from fortlane.runtime.host.processor import processor
from harness import options

if __name__ == "__main__" and not options(__doc__).build:
    simd = next(
        (name for flag, name in (("avx512f", "AVX-512"), ("avx2", "AVX2")) if flag in processor().features), None
    )
    gfortran = subprocess.run(
        ["gfortran", "-dumpfullversion"], check=True, capture_output=True, text=True
    ).stdout.strip()
    print(f"Measured on {len(os.sched_getaffinity(0))} cores: {processor().model}, {simd or platform.machine()}.")
    print(f"The tools are gfortran {gfortran}, flang {FLANG_VERSION}, numba {metadata.version('numba')}", end=" ")
    print(f"and Python {platform.python_version()}.")
