"""Where varying values live. One that stays within a phase is in registers, and any other in an array of the block."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from fortlane.compiler.analysis.liveness import Liveness
from fortlane.compiler.ir import Body, Foreign, Lanes, Packed, Stmt, Variable
from fortlane.compiler.ir.walk import mentioned, references, statements
from fortlane.compiler.lanes.foreign import is_holdable
from fortlane.compiler.lanes.target import LANE


@dataclass
class Storage:
    """The homes of the variables of widened code."""

    varying: set[Variable] = field(default_factory=set)
    slots: dict[Variable, Variable] = field(default_factory=dict)  # for each that crosses phases, whose array it uses
    by_lane: set[Variable] = field(default_factory=set)  # Fortran takes each lane's own by address, so it is contiguous
    outer: dict[Variable, Variable] = field(default_factory=dict)  # the scratch variable behind each Origin.OUTER one

    def allocate(self, body: Body, varying: set[Variable]) -> None:
        """Add the variables of one loop. Scalars share an array unless they are needed at once."""
        liveness, varying = Liveness(body), varying - {LANE}
        inside = set(statements(inner for stmt in statements(body) if isinstance(stmt, Lanes) for inner in stmt.body))
        crossing: set[Variable] = set()
        moments: dict[Variable, set[Stmt]] = defaultdict(set)
        for stmt in (stmt for stmt in statements(body) if stmt not in inside):
            own = set(mentioned([stmt]) if isinstance(stmt, Lanes) else (found.root for found in references(stmt)))
            own.update(stmt.moved if isinstance(stmt, Packed) else ())
            crossing |= own & liveness.after[stmt] if isinstance(stmt, Lanes) else own
            for variable in varying.intersection((*own, *liveness.before[stmt], *liveness.after[stmt])):
                moments[variable].add(stmt)
        foreign = mentioned(stmt for stmt in statements(body) if isinstance(stmt, Foreign))
        self.by_lane.update(v for v in foreign if v in varying and (v.dims or not is_holdable(v.type)))
        self.by_lane.update(v for v in varying if not is_holdable(v.type))
        self.varying |= varying
        taken: dict[Variable, set[Stmt]] = {}
        for variable in (variable for variable in mentioned(body) if variable in crossing and variable in varying):
            is_plain = not variable.dims and variable not in self.by_lane
            free = (
                slot
                for slot, busy in taken.items()
                if slot.type == variable.type and busy.isdisjoint(moments[variable])
            )
            slot = self.slots[variable] = next(free, variable) if is_plain else variable
            if is_plain:
                taken.setdefault(slot, set()).update(moments[variable])
