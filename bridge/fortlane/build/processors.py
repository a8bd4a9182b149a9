"""The processor that a build is for, as LLVM names it, and the compiling of LLVM IR for it."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path

from fortlane.build.toolchain import run
from fortlane.errors import BuildError

_LEVEL_FEATURES = {"x86-64-v3": "+avx2,+fma", "x86-64-v4": "+avx2,+fma,+avx512f"}


@dataclass(frozen=True)
class Machine:
    """A target of LLVM. `features` lists each with a sign, and has at least those that the emitter asks about."""

    triple: str
    cpu: str
    features: str = ""

    @property
    def enabled(self) -> list[str]:
        return [feature[1:] for feature in self.features.split(",") if feature.startswith("+")]

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def has_fma(self) -> bool:
        return self.has("fma") or not self.is_x86

    @property
    def register_bytes(self) -> int:
        return 64 if self.has("avx512f") else 32 if self.has("avx2") else 16


@cache
def machine_for(march: str, architecture: str = platform.machine()) -> Machine:
    """Return the target for a value of `--march`. The generic processor serves a compiler for another architecture."""
    import llvmlite.binding as llvm

    triple = f"{architecture}-unknown-linux-gnu"
    if architecture != platform.machine():
        return Machine(triple, "generic")
    if march == "native":
        return Machine(triple, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
    return Machine(triple, march, _LEVEL_FEATURES.get(march, ""))


def start_compiling(paths: Sequence[str], machine: Machine, folder: Path) -> Callable[[], None]:
    """Start to compile files of IR in `folder` to objects beside them. Return the function that waits for those."""
    command = sys.executable, "-P", str(Path(__file__).with_name("llvm_objects.py")), *astuple(machine)
    paths = sorted(paths, key=lambda path: -(folder / path).stat().st_size)
    shares = min(len(paths), len(os.sched_getaffinity(0)))
    pool = ThreadPoolExecutor(max(shares, 1))
    results = pool.map(lambda first: run(*command, *paths[first::shares], cwd=folder), range(shares))
    pool.shutdown(wait=False)

    def wait() -> None:
        if failures := [done.stdout for done in results if done.returncode]:
            cause = f"LLVM cannot compile the code in {folder / 'lanes'}:\n{failures[0][-2000:]}"
            raise BuildError(cause, remedy="This is a bug in fortlane. With debug=True, no LLVM code is made.")

    return wait
