"""The body of a particle op's shim: the migrated loop, and the serial one that is the back end "original"."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from fortlane.compiler.bindings.data.conversions import member_elements
from fortlane.compiler.bindings.shim import Shim, guarded, slot
from fortlane.compiler.bindings.shim_modules import indented
from fortlane.compiler.ir import DerivedType, Type, Variable
from fortlane.compiler.ops import Op

CallMaker = Callable[[Mapping[Variable, str]], list[str]]


def particle_loop(shim: Shim, op: Op, actuals: Mapping[Variable, str], call: CallMaker) -> list[str]:
    """Return the loops over the container in the first slot. `call` makes the kernel's call from its bound dummies."""
    layout = op.layout
    assert layout is not None
    blocks, point = shim.pointer("fl_blocks", Type("derived", derived=layout.vector_type), 1, slot(0))
    shim.declare("integer(8) :: fl_count, fl_block, fl_live, fl_lane")
    site = op.site(blocks, "fl_count", actuals)
    shim.uses += site.uses
    shim.declare(*site.declarations)
    structure, passed = f"{blocks}(fl_block)", f"(fl_block - 1)*{layout.lanes}"
    if op.entry.kind == "VECTOR_OP":
        first, last = (
            shim.local(name, dummy.type) for name, dummy in zip(("fl_first", "fl_last"), op.bound[1:], strict=True)
        )
        bound = dict(zip(op.bound, (structure, first, last), strict=True))
        body = [f"{first} = 1", f"{last} = fl_live", *call(bound)]
        if streams := site.each_particle(f"{passed} + fl_lane"):  # each particle has a random stream of its own
            one = [f"{first} = fl_lane", f"{last} = fl_lane", *streams, *call(bound)]
            body = ["do fl_lane = 1, fl_live", *indented(one), "end do"]
    else:
        particle = shim.local("fl_particle", Type("derived", derived=layout.type))
        bound = {dummy: f"{particle}%{dummy.name}" if op.entry.particles else particle for dummy in op.bound}
        unpack = _copies(shim, layout.type, particle, structure, "{0} = {1}")
        pack = _copies(shim, layout.type, particle, structure, "{1} = {0}") if op.written & set(op.bound) else []
        one = [*unpack, *site.each_particle(f"{passed} + fl_lane"), *call(bound), *pack]
        body = ["do fl_lane = 1, fl_live", *indented(one), "end do"]
    start = ["if (fl_interrupted() /= 0) call fl_rethrow()", f"fl_live = min({layout.lanes}_8, fl_count - {passed})"]
    serial = [
        f"do fl_block = {site.loop}%first, {site.loop}%last",
        *indented([*site.each_trip("fl_block"), *start, *body]),
        "end do",
    ]
    return [*point, f"fl_count = {slot(0)}%extent(2)", *site.statements, *guarded(site.serial, serial), *site.after]


def _copies(shim: Shim, derived: DerivedType, particle: str, structure: str, form: str) -> list[str]:
    """Return an assignment in the given `form` between each member of a particle and its lane."""
    lines = []
    for one, many, loops in member_elements(derived, particle, structure):
        inner = [form.format(one, many)]
        for index, lower, upper in reversed(loops):
            shim.declare(f"integer(8) :: {index}")
            inner = [f"do {index} = {lower}, {upper}", *indented(inner), "end do"]
        lines += inner
    return lines
