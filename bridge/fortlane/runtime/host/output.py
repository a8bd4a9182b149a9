"""Fortran prints to the process's descriptors. Where Python's streams lead elsewhere, its text is sent after them."""

from __future__ import annotations

import os
import sys

from fortlane.abi.layouts import HostFlags

STREAMS = {1: "stdout", 2: "stderr"}


def make_way(flags: HostFlags) -> None:
    """Flush Python's streams before a call first prints, and note in `flags` which of them lead elsewhere."""
    for descriptor, name in STREAMS.items():
        stream = getattr(sys, name)
        is_open = stream is not None and not getattr(stream, "closed", False)
        if is_open:
            stream.flush()
        flags.relayed[descriptor] = is_open and not _leads_to(stream, descriptor)


def _leads_to(stream: object, descriptor: int) -> bool:
    try:
        return os.path.sameopenfile(stream.fileno(), descriptor)  # type: ignore[attr-defined]
    except (AttributeError, OSError, ValueError):  # it is no file
        return False


def relay(descriptor: int, caught: int) -> None:
    """Write to Python's stream for `descriptor` what one statement printed, which is in the open file `caught`."""
    with open(caught, "rb", closefd=False) as file:
        getattr(sys, STREAMS[descriptor]).write(file.read().decode("utf-8", "replace"))
