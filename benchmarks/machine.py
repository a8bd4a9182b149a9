"""The machine and the tools that the figures come from."""

import platform
import subprocess
from importlib import metadata

from fortlane.runtime.host.processor import processor
from harness import options
from harness.peers import FLANG_COMMAND


def processor_name() -> str:
    widths = (("avx512f", "AVX-512"), ("avx2", "AVX2"))
    simd = next((name for flag, name in widths if flag in processor().features), platform.machine())
    return f"{processor().model}, {simd}"


if __name__ == "__main__" and not options(__doc__).build:
    gfortran = subprocess.check_output(["gfortran", "-dumpfullversion"], text=True).strip()
    flang = (
        f"flang {subprocess.check_output([FLANG_COMMAND, '-dumpversion'], text=True).strip()}, "
        if FLANG_COMMAND
        else ""
    )
    print(f"The tools are gfortran {gfortran}, {flang}numba {metadata.version('numba')}", end=" ")
    print(f"and Python {platform.python_version()}. Each section names its processor.")
