"""What a call, or an access from Python, may read and write. Two conflict if one writes what the other touches."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from mmap import mmap

from fortlane.runtime.memory import Array, Span, extent_of, overlaps, root_of


@dataclass
class MemorySet:
    """Some memory: the `names` of Fortran's variables and of containers, and `spans` of addresses.

    Where Fortran's variables and members lie is not known. So a set that has any (`is_unplaced`) meets each set that
    has a view of Fortran's memory (`is_view`).
    """

    names: set[Hashable] = field(default_factory=set)
    spans: list[Span] = field(default_factory=list)
    is_view: bool = False
    is_unplaced: bool = False
    is_everything: bool = False

    def add_array(self, array: Array) -> None:
        """Add the memory of `array`. If its owner is unknown, it may be a view of Fortran's."""
        owner: object = root_of(array).base
        owner = owner.obj if isinstance(owner, memoryview) else owner
        self.spans.append(extent_of(array))
        self.is_view |= not isinstance(owner, mmap | bytes | bytearray | None)

    def meets(self, other: MemorySet) -> bool:
        return (
            self.is_everything
            or other.is_everything
            or (self.is_view and other.is_unplaced)
            or (self.is_unplaced and other.is_view)
            or not self.names.isdisjoint(other.names)
            or any(overlaps(*span, other.spans) for span in self.spans)
        )


@dataclass
class AccessSet:
    reads: MemorySet = field(default_factory=MemorySet)
    writes: MemorySet = field(default_factory=MemorySet)

    @classmethod
    def on(cls, data: MemorySet, writes: bool) -> AccessSet:
        return cls(writes=data) if writes else cls(reads=data)

    def conflicts(self, other: AccessSet) -> bool:
        return self.writes.meets(other.writes) or self.writes.meets(other.reads) or self.reads.meets(other.writes)


EVERYTHING = AccessSet(writes=MemorySet(is_everything=True))
