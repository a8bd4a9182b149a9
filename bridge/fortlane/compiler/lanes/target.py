"""What lanes are made for, and the variables that number them."""

from __future__ import annotations

from dataclasses import dataclass

from fortlane.build.processors import Machine
from fortlane.compiler.ir import INTEGER, OFFSET, given

BLOCK = 256  # the most iterations in a block whose values lie in arrays, so that a byte numbers its lanes
LANE = given("fl_lane", INTEGER)  # the place of an iteration in its block, from 1
LANES = given("fl_count", INTEGER)  # the iterations in the block
CLOCK = given("fl_clock", OFFSET)  # orders the logged records of different blocks


@dataclass(frozen=True)
class Target:
    """The processor and the maths that a build is for."""

    vec_len: int  # the particles in one structure of a container
    machine: Machine
    fast: bool = False
    sign_zero: bool = True  # whether `sign` sees the sign of a zero
    is_packed: bool = False  # whether derived types have no padding
    without_lanes: str = ""  # why no loop can have lanes, if that is so
    # A developer may choose the lanes in one vector, and the one variant to make where a loop has it.
    width: int = 0
    variant: str = ""


class StaysScalar(Exception):
    """Why a loop cannot be widened."""
