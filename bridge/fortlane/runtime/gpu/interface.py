"""What a session asks of a device. Work runs in the order in which it was asked for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from fortlane.runtime.memory import Array

# (blocks, bytes of shared memory, the block of words that goes by value, device addresses)
KernelLauncher = Callable[[int, int, Array, Sequence[int]], None]


class Allocation(Protocol):
    """Device memory, aligned to 256 bytes. It may be dropped as soon as its last use has been asked for."""

    @property
    def ptr(self) -> int: ...


class Device(Protocol):
    name: str
    capability: int  # 90 for sm_90
    width: int  # threads in a block
    blocks: int  # as many as keep the whole device busy
    shared_bytes: int  # for each block

    def load(self, folder: Path) -> Callable[[str], KernelLauncher]:
        """Load the image in `folder`, and return a function that gives its kernels by name."""

    def allocate(self, size: int) -> Allocation: ...

    def zero(self, address: int, size: int) -> None: ...

    def copy(self, to: int, source: int, size: int) -> None:
        """Copy `size` bytes from `source` to `to`, both on the device."""

    def upload(self, to: int, host: int, size: int) -> None:
        """Copy `size` bytes from `host` to `to`. The host may change its memory once this returns."""

    def download(self, host: int, source: int, size: int) -> None:
        """Copy `size` bytes from `source` to `host`, and return when they are there."""

    def argsort(self, keys: Allocation, count: int) -> Allocation:
        """Return the stable order of `count` 64-bit integer `keys`, as 64-bit integers."""

    def synchronize(self) -> None:
        """Wait for all work on the device, that of other streams too."""
