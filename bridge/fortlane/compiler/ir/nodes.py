"""The base classes that let walk.py traverse any expression or statement."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from fortlane.errors import Location


class Node:
    """A part of the IR. OPERANDS names its fields that hold expressions, alone or within other nodes and tuples."""

    OPERANDS: ClassVar[tuple[str, ...]] = ()


@dataclass(frozen=True, eq=False)
class Action(Node):
    """A statement, which compares by identity. BODIES names its fields that hold other statements."""

    BODIES: ClassVar[tuple[str, ...]] = ()
    at: Location
