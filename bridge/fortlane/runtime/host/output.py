"""Fortran prints to the process's descriptors. Where Python's streams lead elsewhere, its text is sent after them."""

from __future__ import annotations

import os
import sys

from fortlane.abi.layouts import HostFlags

STREAMS = {1: "stdout", 2: "stderr"}


def make_way(flags: HostFlags) -> None:
    """Before a call first prints. `relayed` is the address of relay.c's flags."""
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
    """`caught` is the descriptor of a file with what one statement wrote to `descriptor`."""
    with open(caught, "rb", closefd=False) as file:
        getattr(sys, STREAMS[descriptor]).write(file.read().decode("utf-8", "replace"))
