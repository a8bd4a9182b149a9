"""The processor that a build is for, as LLVM names it."""

from __future__ import annotations

import platform
from dataclasses import dataclass
from functools import cache

_LEVEL_FEATURES = {"x86-64-v3": "+avx2,+fma", "x86-64-v4": "+avx2,+fma,+avx512f"}


@dataclass(frozen=True)
class Machine:
    """A target of LLVM. `features` lists each with a sign, and has at least those that the emitter asks about."""

    triple: str
    cpu: str
    features: str = ""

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
