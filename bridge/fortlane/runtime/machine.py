"""Facts about the processor that this process runs on."""

from __future__ import annotations

import os
import platform
from functools import cache
from typing import NamedTuple


class Processor(NamedTuple):
    architecture: str
    model: str
    features: tuple[str, ...]


@cache
def processor() -> Processor:
    fields = {}
    with open("/proc/cpuinfo") as file:
        for line in file:
            if not line.strip():
                break
            key, _, value = line.partition(":")
            fields[key.strip()] = value.strip()
    model = fields.get("model name") or fields.get("CPU part") or fields.get("cpu", "")
    return Processor(platform.machine(), model, tuple((fields.get("flags") or fields.get("Features", "")).split()))


def default_threads() -> int:
    first = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(first) if first.isdecimal() and int(first) > 0 else len(os.sched_getaffinity(0))
