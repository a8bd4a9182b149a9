"""What a call, or an access from Python, may read and write. Two conflict if one writes what the other touches."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from fortlane.runtime.data.spans import Span, overlaps


@dataclass
class Data:
    """`names` are Fortran's variables and Python's containers, and `spans` are addresses with their sizes.

    Where Fortran's variables and members lie is not known, so a view of its memory may be any of them.
    """

    names: set[Hashable] = field(default_factory=set)
    spans: list[Span] = field(default_factory=list)
    is_view: bool = False
    is_unplaced: bool = False

    def meets(self, other: Data) -> bool:
        return (
            (self.is_view and other.is_unplaced)
            or (self.is_unplaced and other.is_view)
            or not self.names.isdisjoint(other.names)
            or any(overlaps(*span, other.spans) for span in self.spans)
        )


@dataclass
class Claim:
    reads: Data = field(default_factory=Data)
    writes: Data = field(default_factory=Data)
    is_unknown: bool = False

    @classmethod
    def on(cls, data: Data, writes: bool) -> Claim:
        return cls(writes=data) if writes else cls(reads=data)

    def conflicts(self, other: Claim) -> bool:
        if self.is_unknown or other.is_unknown:
            return True
        return self.writes.meets(other.writes) or self.writes.meets(other.reads) or self.reads.meets(other.writes)


EVERYTHING = Claim(is_unknown=True)
