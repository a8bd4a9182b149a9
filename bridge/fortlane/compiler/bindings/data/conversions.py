"""The routine that moves particles between one structure and an array, which fortran/runtime/calls/convert.c calls."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from fortlane.abi.layouts import TILE
from fortlane.compiler.bindings.shim_modules import ShimModule, identifier
from fortlane.compiler.ir import DerivedType, Type, TypeAttr
from fortlane.compiler.ir.fold import constant_bounds
from fortlane.compiler.ops.container_ops import Layout
from fortlane.templating import render

IndexRange = tuple[str, int, int]  # an index and its bounds


def bind_conversion(module: ShimModule, layout: Layout) -> str:
    symbol, of = identifier("fl_convert", layout.name), Type("derived", derived=layout.type)
    is_private = layout.type.has(TypeAttr.PRIVATE)
    leaves = list(
        member_elements(layout.type, "fl_rows(fl_lane)%value" if is_private else "fl_rows(fl_lane)", "fl_structure")
    )
    text = render(
        "compiler/bindings/conversion.f90",
        symbol=symbol,
        name=layout.name,
        lanes=layout.lanes,
        tile=TILE,
        structure=module.imports.derived(layout.vector_type),
        row=module.holder(of, 0, "") if is_private else module.imports.derived(layout.type),
        leaves=leaves,
        indices=sorted({index for _, _, loops in leaves for index, _, _ in loops}),
    )
    module.procedures.append(text)
    return symbol


def member_elements(
    derived: DerivedType, row: str, structure: str, outer: Sequence[IndexRange] = ()
) -> Iterator[tuple[str, str, list[IndexRange]]]:
    """Yield one element of each member in both layouts, with the loops around it, the outermost first."""
    for member in derived.components:
        own = [(f"fl_i{axis}", *pair) for axis, pair in enumerate(constant_bounds(member) or [], len(outer))]
        indices, loops = [index for index, _, _ in own], [*outer, *reversed(own)]
        step = f"%{member.name}({', '.join(indices)})" if own else f"%{member.name}"
        if member.type.derived:
            yield from member_elements(member.type.derived, row + step, structure + step, loops)
        else:
            yield row + step, f"{structure}%{member.name}({', '.join(['fl_lane', *indices])})", loops
