"""What `fortlane check` prints for a MAP_OP."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fortlane.compiler.bindings.maps.plan import Maps
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.ops import Op
from fortlane.compiler.ops.report import describe


def describe_map(maps: Maps, entry: Entry, ops: Sequence[Op]) -> str:
    """Return the report of each loop of an entry: that of its op, or the reasons why it is serial."""
    reports = []
    for kernel, loops in maps.loops[entry].items():
        for loop in loops:
            op = next((op for op in ops if op.entry is loop.entry), None)
            title, *lines = describe(replace(entry, kernel=kernel.name), op.loops if op else ()).split("\n")
            spread = sorted(f"`{dummy.name}`" for dummy in {*loops[0].wrapper.shared} - {*loop.wrapper.shared})
            reports += [title + f", with an array for {' or '.join(spread)}" * bool(spread), *lines]
            if loop.refusal:
                # The remedy of last resort is what a MAP_OP does by itself.
                reasons = (line for line in str(loop.refusal).split("\n") if line and "as a ROUTINE" not in line)
                reports += ["  serial loop, since it is not proved safe:", *(f"    {line}" for line in reasons)]
    return "\n".join(reports)
