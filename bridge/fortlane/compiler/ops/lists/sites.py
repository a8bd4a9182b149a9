"""The lines at a call site that copy a list's members to arrays before the op, and back after it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from fortlane.compiler.fortran_text.call_sites import Staging
from fortlane.compiler.fortran_text.declarations import deferred_shape
from fortlane.compiler.fortran_text.expressions import type_name
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.text import bracketed, is_assignment
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.ir import Do, Path, Variable, Where
from fortlane.compiler.ir.fold import constant_bounds
from fortlane.compiler.ir.shapes import points
from fortlane.compiler.ir.walk import statements
from fortlane.compiler.ops.lists.aliases import Changes
from fortlane.compiler.ops.lists.walks import ListWalk

MOST_WALKS = 4  # of one run of the loop; after those, the original finishes it
_BLANKS = {"logical": ".false.", "character": "''"}
_BLOCK = (
    "block",
    "use, intrinsic :: iso_c_binding, only: fl_address => c_loc, fl_point => c_f_pointer, fl_null => c_null_ptr",
    "intrinsic :: all, allocated, associated, lbound, transfer, ubound",
    "integer(8) :: fl_i",
)


@dataclass(frozen=True)
class ListSite:
    """The variables and lines of the site of the loop called `name`."""

    walk: ListWalk
    name: str

    @property
    def is_fresh(self) -> str:
        """The flag that says whether the copies of the nodes that are left are up to date."""
        return f"fl_fresh_{self.name}"

    def spelt(self, variable: Variable) -> str:
        copies = self.walk.arrays
        return f"fl_copy{copies.index(variable) + 1}_{self.name}" if variable in copies else variable.name

    def staging(self) -> Staging:
        walk, cursor, fresh = self.walk, self.walk.cursor.name, self.is_fresh
        loop, nodes, walks, start = (f"fl_{word}_{self.name}" for word in ("loop", "nodes", "walks", "start"))
        first, last, step = f"{loop}%first", f"{loop}%last", f"{cursor}%{walk.link.name}"
        here = f"transfer(fl_address({cursor}), 0_8)"
        arrays = {nodes: "", **{self.spelt(copy): _bounds(path) for path, copy in walk.copies.items()}}
        arrays |= {self.spelt(note.taken): "" for note in walk.notes}

        def point(place: str) -> str:
            return f"call fl_point(transfer({nodes}({place}), fl_null), {cursor})"

        loads = list(self._moves(list(walk.copies), "{copy} = {member}"))
        before = [
            f"if ({fresh}) {fresh} = associated({cursor})",
            f"if ({fresh}) {fresh} = {here} == {nodes}({first})",
            f"if (.not. {fresh} .and. {walks} < {MOST_WALKS}) then",
            f"if ({walks} == 0) then",
            *(f"if (allocated({array})) deallocate ({array})" for array in arrays),
            *(f"allocate ({array}({first}:{last}{bounds}))" for array, bounds in arrays.items()),
            "end if",
            f"{walks} = {walks} + 1",
            f"do fl_i = {first}, {last}",
            f"if (.not. associated({cursor})) exit",
            f"{nodes}(fl_i) = {here}",
            *loads,
            f"{cursor} => {step}",
            "end do",
            # If any node comes twice, then so does the last.
            f"if (fl_i > {last}) {fresh} = all({nodes}({first}:{last} - 1) /= {nodes}({last}))",
            f"if (fl_i > {first}) {point(first)}",
            "end if",
            f"{loop}%wanted = {fresh}",
            f"{start} = {first}",
        ]
        steps = [f"{walk.ahead.name} => {step}"] if walk.ahead else []
        after = [
            f"do fl_i = {start}, {first} - 1",
            point("fl_i"),
            *self._moves([path for path in walk.copies if path in walk.written], "{member} = {copy}"),
            *(
                line
                for note in walk.notes
                for line in (f"if ({self.spelt(note.taken)}(fl_i)) then", *note.lines, "end if")
            ),
            "end do",
            f"if ({first} > {start}) then",
            *steps,
            f"{cursor} => {step}",
            "end if",
        ]
        # `verify` compares the copies, which the original has not changed.
        on_trial = [
            f"if (fl_in_copy .and. {fresh} .and. {walks} == 1) then",
            f"{start} = {here}",
            f"do fl_i = lbound({nodes}, 1, 8), ubound({nodes}, 1, 8)",
            point("fl_i"),
            *loads,
            "end do",
            f"call fl_point(transfer({start}, fl_null), {cursor})",
            f"else if (fl_in_copy .and. {walks} > 0) then",
            *(f"{self.spelt(copy)} = {_BLANKS.get(copy.type.base, '0')}" for copy in walk.copies.values()),
            "end if",
            *(f"if (fl_in_copy .and. {walks} > 0) {self.spelt(note.taken)} = .false." for note in walk.notes),
        ]
        declarations = [
            f"logical :: {fresh}",
            f"integer(8) :: {walks}, {start}",
            f"integer(8), allocatable :: {nodes}(:)",
        ]
        for copy in walk.arrays:
            declarations.append(f"{type_name(copy.type)}, allocatable :: {self.spelt(copy)}{deferred_shape(copy)}")
        blocks = ([*_BLOCK, *lines, "end block"] for lines in (before, after, on_trial))
        return Staging(declarations, [f"{fresh} = .false.", f"{walks} = 0"], *blocks)

    def _moves(self, paths: Sequence[Path], form: str) -> Iterator[str]:
        """Yield an assignment in this form between each member of the node at the cursor and its copy."""
        for path in paths:
            # At most one part of a designator may be a whole array, so the others get each of their subscripts.
            last = max((place for place, member in enumerate(path) if member.dims), default=0)
            for picks in product(*(points(constant_bounds(member) or []) for member in path[:last])):
                named = [_element(member.name, pick) for member, pick in zip(path, picks, strict=False)]
                member = "%".join([self.walk.cursor.name, *named, *(member.name for member in path[last:])])
                subscripts = ["fl_i", *(place for pick in picks for place in pick), *":" * len(path[last].dims)]
                yield form.format(member=member, copy=_element(self.spelt(self.walk.copies[path]), subscripts))

    def mark_changes(self, loop: Do, unit: Unit, copies: Copies) -> list[str]:
        """Make the original say when it has put the copies out of date. Return the lines for the start of its trips."""
        changes, mark = Changes(self.walk.cursor, self.walk.link), [f"{self.is_fresh} = .false."]
        masked = set(statements(stmt for stmt in statements(loop.body) if isinstance(stmt, Where)))
        for stmt in filter(changes.may_spoil, statements(self.walk.body)):
            lines = [line for line in unit.statements if line.at == stmt.at]
            if stmt in masked or not all(map(_is_simple, lines)):
                return mark
            for line in lines:
                copies.insert_after(line, mark)
        return []


def _is_simple(line: Statement) -> bool:
    """Return whether control is certain to pass from a statement to a line that is put after it."""
    key = bracketed(line.key)[2] if line.key.startswith("if(") and not is_assignment(line.key) else line.key
    is_action = is_assignment(key) or key.startswith(("call", "allocate(", "deallocate(", "nullify("))
    return is_action and line.label is None and not re.search(r"[(,][*&]\d", key)


def _bounds(path: Path) -> str:
    return "".join(f", {lower}:{upper}" for member in path for lower, upper in constant_bounds(member) or ())


def _element(name: str, subscripts: Sequence[object]) -> str:
    return f"{name}({', '.join(map(str, subscripts))})" if subscripts else name
