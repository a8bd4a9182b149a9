"""The shim that converts between a container and an array of structures, in either direction."""

from __future__ import annotations

from fortlane.bind.modules import identifier, indented
from fortlane.bind.original import lane_copies
from fortlane.bind.particles import Layout
from fortlane.bind.shim import Shim, guarded, slot
from fortlane.ir import Type

THREAD_BYTES = 1 << 20  # the least that pays for waking a thread


def bind_conversion(shim: Shim, layout: Layout) -> str:
    """Slot 0 is the container, with the most threads as its tag. Slot 1 is the array, whose tag is 1 to fill it."""
    symbol, lanes = identifier("fl_convert", layout.name), layout.lanes
    blocks, point_blocks = shim.pointer("fl_blocks", Type("derived", derived=layout.vector_type), 1, slot(0))
    rows, point_rows = shim.pointer("fl_rows", Type("derived", derived=layout.type), 1, slot(1))
    shim.declare("integer(8) :: fl_count, fl_block, fl_lane", "integer :: fl_team")
    row, structure = f"{rows}((fl_block - 1)*{lanes} + fl_lane)", f"{blocks}(fl_block)"
    lines = [
        f"fl_count = {slot(0)}%extent(2)",
        f"fl_team = int(max(1_8, min({slot(0)}%tag, fl_count*{slot(1)}%length/{THREAD_BYTES})))",
    ]
    for direction, form in enumerate(("{1} = {0}", "{0} = {1}")):
        inner = [
            f"do fl_lane = 1, min({lanes}_8, fl_count - (fl_block - 1)*{lanes})",
            *indented(lane_copies(shim, layout.type, row, structure, form)),
            "end do",
        ]
        loop = [f"do fl_block = 1, {slot(0)}%extent(1)", *indented(inner), "end do"]
        directive = f"!$omp parallel do num_threads(fl_team) if (fl_team > 1) firstprivate({_names(blocks, rows)})"
        lines += guarded(f"{slot(1)}%tag == {direction}", [directive, *loop])
    shim.finish(symbol, f"The layouts of `{layout.name}`", [*point_blocks, *point_rows], lines)
    return symbol


def _names(*designators: str) -> str:
    """Each thread has the descriptors to itself, so that the compiler keeps them in registers."""
    return ", ".join(each.partition("%")[0] for each in designators)
